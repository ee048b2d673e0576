"""What every training is held to, whatever is measured: how many steps it made, and that their losses are finite."""

from trainbisect.values.measurement import NONFINITE_LOSSES, STEPS_TRAINED, Observation
from trainbisect.workloads.command.step_metrics import FROM_STEPS
from trainbisect.workloads.command.training_run import TrainingRun
from trainbisect.workloads.logs.reader import Printed
from trainbisect.workloads.logs.series import MOST_STEPS_LISTED

_FROM_LOG = "the lines that give a loss"


def soundness_metrics(printed: Printed, training: TrainingRun | None) -> dict[str, Observation]:
    metrics = {}
    if training:
        metrics[STEPS_TRAINED] = Observation(training.steps, by_name_only=True, origin=FROM_STEPS)
    elif (count := printed.steps).steps:
        metrics[STEPS_TRAINED] = Observation(count.steps, "", count.interval, by_name_only=True, origin=_FROM_LOG)
    logged = [each for each in printed.losses.values() if training or each.count + each.broken > 1]
    counts = [(each.broken, each.broken_steps) for each in logged]
    if training:
        counts.insert(0, (len(training.broken_steps), tuple(training.broken_steps[:MOST_STEPS_LISTED])))
    if counts:
        most, steps = max(counts, key=lambda each: each[0])
        origin = FROM_STEPS if training else _FROM_LOG
        metrics[NONFINITE_LOSSES] = Observation(most, samples=steps, by_name_only=True, origin=origin)
    return metrics
