"""From a step that the search found to the change that is reported, with the checks that come before blame."""

import math
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.bisector import Bisector
from trainbisect.experiment.pairs import Pair, as_measured, in_one_environment, is_confounded
from trainbisect.search.types import Step
from trainbisect.values.change import change_kind, same_way
from trainbisect.values.metric import Metric, finite
from trainbisect.values.records.search import Change, Verdict
from trainbisect.values.revision import Revision

# A branch is blamed for its merge's step only if it shows at least this much of that step by itself.
_LEAST_SHARE_IN_BRANCH = 0.5


class Blame:
    def __init__(self, bisector: Bisector, revisions: Sequence[Revision]) -> None:
        self._bisector = bisector
        self._experiment = bisector.experiment
        # Each revision of the range or of a searched branch, with its place. A branch lies just before its merge.
        self.places = {revision.id: (float(place), revision) for place, revision in enumerate(revisions)}

    def changes(self, revisions: Sequence[Revision], step: Step, metric: Metric) -> list[Change]:
        suspects = tuple(revisions[position] for position in step.suspects)
        kind = change_kind(step.before, step.after, metric.direction)
        change = Change(metric.name, kind, *step.values, None, suspects, step.confidence, step.share, step.gradual)
        if step.gradual or not step.settled or len(suspects) != 1:
            return [change]
        parent, culprit = revisions[step.suspects[0] - 1], suspects[0]
        change = self._in_one_environment(replace(change, culprit=culprit), parent, culprit, metric)
        if change.culprit is None or len(culprit.parents) < 2:
            return [change]
        return self._within_merge(change, culprit, metric)

    def _in_one_environment(self, change: Change, parent: Revision, culprit: Revision, metric: Metric) -> Change:
        own = as_measured(self._experiment, parent, culprit)
        if not own.is_apart:
            return change
        moved = own.differences
        self._experiment.observer.say(f"the environment changes at {culprit.label} ({moved}); trying both sides in one")

        def judged(pair: Pair) -> Change | None:
            result = self._bisector.compare(pair, metric)
            if result.verdict is Verdict.NO_CHANGE:
                note = (
                    f"The dependencies made this change, not the code: {moved}. "
                    f"In one environment, {parent.label} and {culprit.label} agree."
                )
                return replace(change, culprit=None, notes=(note,))
            if result.verdict is Verdict.FOUND and same_way(result.steps[0].values, change.values):
                note = (
                    f"The environment also changes here ({moved}). The values shown were measured in one environment."
                )
                return replace(change, before=result.steps[0].before, after=result.steps[0].after, notes=(note,))
            return None

        if settled := in_one_environment(self._experiment, own, judged)[1]:
            return settled
        note = f"The environment also changes here ({moved}), and the two sides could not be compared in one."
        if is_confounded(self._experiment, own):
            return replace(change, culprit=None, notes=(note,))
        return replace(change, notes=(f"{note} The cause may be in the dependencies that this revision asks for.",))

    def _within_merge(self, change: Change, merge: Revision, metric: Metric) -> list[Change]:
        branch = self._experiment.history.merged_by(merge)
        if len(branch) < 2:
            return [change]
        news = f"{merge.label} is a merge; searching the {len(branch) - 1} commits of its branch"
        self._experiment.observer.say(news)
        outside = set(self.places)
        end = self.places[merge.id][0]
        start = max((place for place, _ in self.places.values() if place < end), default=0.0)
        for index, revision in enumerate(branch):
            self.places.setdefault(revision.id, (start + (end - start) * index / len(branch), revision))
        result = self._bisector.locate(branch, metric)
        steps = [step for step in result.steps if same_way(step.values, change.values)]
        # A branch that merged the main branch into itself also shows the main branch's own, earlier steps.
        inner = [
            each
            for step in steps
            for each in self.changes(branch, step, metric)
            if each.culprit is None or each.culprit.id not in outside or each.culprit in branch[1:]
        ]
        if not inner or sum(_part_of(each, change) for each in inner) < _LEAST_SHARE_IN_BRANCH:
            if result.verdict is Verdict.INCONCLUSIVE:
                note = f"The merge brings the change in. Its branch could not be searched: {result.reason}."
                return [replace(change, culprit=None, suspects=(*branch[1:], merge), notes=(*change.notes, note))]
            note = "The merged branch does not show this change by itself: it comes from joining the two sides."
            return [replace(change, notes=(*change.notes, note))]
        return [
            replace(
                each,
                merge=merge,
                share=change.share and change.share * (1.0 if len(inner) == 1 else _part_of(each, change)),
                confidence=min(each.confidence, change.confidence),
            )
            for each in inner
        ]


def _part_of(part: Change, whole: Change) -> float:
    values = finite([*part.values, *whole.values])
    if len(values) < 4 or values[2] == values[3]:
        return 1.0
    if min(values) > 0:  # by ratio, since the branch may start from another level
        values = [math.log(value) for value in values]
    return (values[1] - values[0]) / (values[3] - values[2])
