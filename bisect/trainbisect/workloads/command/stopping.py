"""What the metrics of a run mean once it has been ended early."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import MEAN_LOSS, STEP_SECONDS, Measurement, Observation
from trainbisect.values.probe_events import ProbeEvents, StepProgress
from trainbisect.values.quantity import Quantity, meaning_of
from trainbisect.workloads.command.metrics import base_name, step_of
from trainbisect.workloads.command.step_metrics import FROM_STEPS, faults
from trainbisect.workloads.command.training_run import TrainingRun, mean

_FIRST_STEP = re.compile(r"(?i)(?<![a-z])(?:step|iter|iteration)[\"' :=#\[]{0,12}0*[01](?![0-9]|[.,][0-9])")
_LATER_EPOCH = re.compile(r"(?i)epoch[\"' :=#\[]{0,12}0*(?:[2-9]|[1-9][0-9])")  # whose steps may count from 0 again
_MOST_LOSSES_KEPT = 1000


def of_a_pilot(blank: Measurement, progress: StepProgress) -> Measurement:
    pace = {STEP_SECONDS: Observation(progress.step_seconds or 0.0, "s", origin=FROM_STEPS)}
    return replace(blank, metrics=pace, from_script=True, stopped_after=progress.steps, planned_steps=progress.total)


def as_cut_short(run: Measurement, training: TrainingRun) -> Measurement:
    """What a script has printed by then depends on when it prints, so only the probe's metrics are judged unasked."""
    metrics = {name: replace(each, by_name_only=True) if each.printed else each for name, each in run.metrics.items()}
    if losses := list(training.losses.values()):
        metrics[MEAN_LOSS] = Observation(mean(losses), samples=tuple(losses[:_MOST_LOSSES_KEPT]), origin=FROM_STEPS)
    return replace(run, metrics=metrics)


def require_a_loop(events: ProbeEvents) -> None:
    if not events.of_kind("trainer") and not events.of_kind("loop"):
        raise SetupError(
            "--stop-after-steps stops a Trainer or a PyTorch optimizer, and the command trained with none",
            *faults(events),
            next_step="leave it out, and shorten the run with the script's own options",
        )


def require_steps(wanted: Iterable[str], given: Collection[str], training: TrainingRun) -> None:
    last = training.last_step
    for name in sorted(set(wanted) - set(given)):
        if (step := step_of(name)) > last:
            raise SetupError(
                f"{name} lies beyond step {last}, where the run was stopped",
                next_step=f"--stop-after-steps {step}, or an earlier step",
            )
        if name.startswith("eval_") and not any(each.startswith("eval_") for each in given):
            raise SetupError(
                f"there is no {name}: the run was stopped at step {last}, before any evaluation",
                next_step=f"give your script --eval_steps {last}, or raise --stop-after-steps",
            )


def require_a_later_value(wanted: Iterable[str], run: Measurement, training: TrainingRun) -> None:
    """A script that logs every 100 steps has only printed its first loss, which most changes leave as it is."""
    last = training.last_step
    for name in (each for each in wanted if run.has(each) and base_name(each) == each and last > 2):
        line = run.metrics[name].origin
        is_a_result = meaning_of(name).quantity in (Quantity.COST, Quantity.SCORE)
        if is_a_result and _FIRST_STEP.search(line) and not _LATER_EPOCH.search(line):
            raise SetupError(
                f"{name} was last printed as the training began, and the run was stopped at step {last}",
                f"| {line}",
                next_step=f"--metric loss@{last} or loss:mean, which need no print; or raise --stop-after-steps",
            )
