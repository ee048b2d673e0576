"""Counts a revision's step in a run of its own, which is not recorded. It may be shown and may steer, but not judge."""

from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.launching import Launching
from trainbisect.experiment.selector import Side
from trainbisect.values.counts import COUNTS
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import Measurement


def counts_at(experiment: Experiment, side: Side) -> dict[str, float]:
    """Empty where it cannot be counted."""
    if (workload := experiment.workload.counted()) is None:
        return {}
    experiment.observer.say(f"counting a step of {side.revision.label}")
    warm = Launching(experiment, ()).start_for(Evidence.HINT)
    run, _ = experiment.observe(side, {}, workload, warm)
    return {name: each.value for name, each in run.metrics.items()}


def lacks_counts(run: Measurement) -> bool:
    """Whether it made steady training steps, and gave none of their counts."""
    return run.stepping is not None and not any(map(run.has, COUNTS))
