"""Names a culprit of the first steps for a metric that comes only at the end, with one whole run of each side."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.rounding import rounding_of
from trainbisect.experiment.ends import Ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import as_measured, is_aligned
from trainbisect.search.equality import same
from trainbisect.values.change import change_kind
from trainbisect.values.metric import Failure, Metric, Value, finite
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision

_NOTE = "One whole run of it and of its parent gave exactly the values that the range has on each side."


def followed_to_the_end(
    experiment: Experiment, revisions: Sequence[Revision], ends: Ends, metric: Metric, leads: Sequence[Change]
) -> list[Change]:
    """Empty unless the values lead from the good end's to the bad end's exactly, each of them given twice.

    The leads have been proved to change a training that repeats exactly. Values with few digits can repeat by chance.
    """
    good, bad = (end.value(metric.name) for end in ends)
    if metric.noisy or same(good, bad) or rounding_of(metric.name, ends) or any(end.failure for end in ends):
        return []
    level, changes = good, []
    for lead in leads:
        if lead.culprit is None or lead.culprit not in revisions or experiment.budget.left < 2:
            return []
        parent = revisions[revisions.index(lead.culprit) - 1]
        if not is_aligned(experiment, as_measured(experiment, parent, lead.culprit)):
            return []
        experiment.observer.say(f"running {lead.culprit.label} and its parent to their end, for {metric.name}")
        if not same(level, before := _value_at(experiment, parent, metric)):
            return []
        if isinstance(level := _value_at(experiment, lead.culprit, metric), Failure):
            return []
        if not same(before, level):
            numbers = finite([before, level, good, bad])
            share = (numbers[1] - numbers[0]) / (numbers[3] - numbers[2]) if len(numbers) == 4 else None
            change = replace(lead, metric=metric.name, before=before, after=level, share=share)
            changes.append(
                replace(change, kind=change_kind(before, level, metric.direction), notes=(*lead.notes, _NOTE))
            )
    return changes if same(level, bad) else []


def _value_at(experiment: Experiment, revision: Revision, metric: Metric) -> Value:
    """A run that was made for another metric serves, unless it is that of an end."""
    runs = [run for run in experiment.measurements if run.revision == revision.id and not run.warm]
    repeats = runs[1:] if revision in experiment.ends else runs
    return (repeats[0] if repeats else experiment.measure(revision)).value(metric.name)
