"""What never passes, whichever metrics are judged: a loss that is not finite, and a training that ends too soon."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from trainbisect.base.formatting import counted
from trainbisect.experiment.experiment import Experiment
from trainbisect.values.measurement import NONFINITE_LOSSES, STEPS_TRAINED, Measurement, Observation
from trainbisect.values.metric import Metric, is_number
from trainbisect.values.quantity import is_loss
from trainbisect.values.revision import Revision

_NONE = Observation(0)


def lapses(before: Sequence[Measurement], after: Sequence[Measurement]) -> dict[str, str]:
    """What any run of the later revision did that no run of the earlier did, in words, by the metric that shows it."""
    before, after = ([run for run in runs if run.failure is None] for runs in (before, after))
    found = {NONFINITE_LOSSES: _new_nonfinite_loss(before, after), STEPS_TRAINED: _fewer_steps(before, after)}
    return {name: text for name, text in found.items() if text}


def lapses_between(experiment: Experiment, before: Revision, after: Revision) -> dict[str, str]:
    """As `lapses`, from all the runs of these two."""
    return lapses(*([run for run in experiment.measurements if run.revision == each.id] for each in (before, after)))


def lapsed_metrics(experiment: Experiment, ends: Sequence[Measurement], judged: Collection[str]) -> list[Metric]:
    """Those that the first runs of two revisions call for, beside the metrics that are judged anyway."""
    good, bad = ends
    names = [name for name in lapses([good], [bad]) if name not in judged and good.has(name) and bad.has(name)]
    if any(is_loss(name) and is_number(good.value(name)) and not is_number(bad.value(name)) for name in judged):
        names = [name for name in names if name != NONFINITE_LOSSES]  # that loss shows it
    return [replace(experiment.metric(name), tolerance=0.0) for name in names]


def _new_nonfinite_loss(before: Sequence[Measurement], after: Sequence[Measurement]) -> str:
    known, seen = ([run.metrics.get(NONFINITE_LOSSES, _NONE) for run in runs] for runs in (before, after))
    if len({(each.value, each.samples) for each in known}) != 1:  # they strike by chance there too
        return ""
    for each in seen:
        if steps := sorted({*each.samples} - {*known[0].samples}):
            return f"a loss that is not finite at step {steps[0]:.0f}"
        if each.value > known[0].value:
            return "a loss that is not finite"
    return ""


def _fewer_steps(before: Sequence[Measurement], after: Sequence[Measurement]) -> str:
    known = [run.metrics[STEPS_TRAINED] for run in before if run.has(STEPS_TRAINED)]
    if len({each.value for each in known}) != 1:
        return ""
    is_counted = known[0].resolution is None  # by the probe; a log may merely have stopped naming its steps
    for run in after:
        if run.has(STEPS_TRAINED) or (is_counted and STEPS_TRAINED not in run.unread):
            seen = run.metrics.get(STEPS_TRAINED, _NONE)
            if seen.value + (seen.resolution or 1) <= known[0].value:
                return f"{counted(int(seen.value), 'training step')} in place of {known[0].value:,.0f}"
    return ""
