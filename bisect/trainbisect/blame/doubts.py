"""Where two ends that agree prove nothing, the answer is "inconclusive" and not "no change"."""

import math
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.formatting import listed
from trainbisect.experiment.experiment import Experiment
from trainbisect.values.measurement import FAILED_METRICS, NAN_STEP, Measurement
from trainbisect.values.records.search import MetricOutcome, Verdict
from trainbisect.values.revision import Revision


def in_doubt(outcome: MetricOutcome, reason: str | None) -> MetricOutcome:
    if not reason or outcome.verdict is not Verdict.NO_CHANGE:
        return outcome
    return replace(outcome, verdict=Verdict.INCONCLUSIVE, reason=f"it is the same at both ends; {reason}")


def spoiled_ends(ends: Sequence[Measurement], metric: str) -> str | None:
    """Why two broken ends prove nothing. For one, a batch with no labels makes a mean loss NaN at every revision."""
    if all(metric in str(end.facts.get(FAILED_METRICS, "")).split() for end in ends):
        return "what it measures fails at both, so nothing was compared"
    steps = [int(end.facts[NAN_STEP]) for end in ends if NAN_STEP in end.facts]
    if len(steps) < len(ends) or not all(end.has(metric) and math.isnan(end.metrics[metric].value) for end in ends):
        return None
    first = min(steps)
    return (
        f"both are NaN, as the loss is not finite at step {first}, which hides any other difference; "
        f"compare one step, as with --metric loss@{first - 1 or first + 1}"
    )


def working_tree_doubt(experiment: Experiment, old: Revision, new: Revision) -> str | None:
    """The command may read files that ought to follow the revision, from the user's folders, where they do not."""
    names = experiment.history.edited_among(old, new, files_read(experiment))
    if not names:
        return None
    edited = f"the range edits {listed(names, most=3)}, but every run used your working tree's copy"
    return f"{edited}; {own_copy_advice(names)}"


def files_read(experiment: Experiment) -> set[str]:
    return {path for measurement in experiment.measurements for path in measurement.inputs}


def own_copy_advice(names: Sequence[str]) -> str:
    return f"name each revision's own as {{source}}/{names[0]}, or copy it out of the repository to hold it fixed"
