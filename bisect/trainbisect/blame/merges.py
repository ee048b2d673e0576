"""Decides which of the changes on a branch make the step at its merge. A change on a branch need not survive it."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from trainbisect.blame.lines import PlacedChange, SearchedLine
from trainbisect.blame.sizes import Move, add_up_to, part_of, readings_of
from trainbisect.experiment.experiment import Experiment
from trainbisect.search.equality import same
from trainbisect.search.thresholds import BRANCH_TOLERANCE, MOST_COMBINED
from trainbisect.search.types import MetricResult
from trainbisect.values.change import change_kind, same_way
from trainbisect.values.metric import finite
from trainbisect.values.records.search import Verdict
from trainbisect.values.revision import Revision


class MergeStep:
    def __init__(
        self,
        experiment: Experiment,
        branch: SearchedLine,
        found: PlacedChange,
        commits: Sequence[Revision],
        earlier: Sequence[PlacedChange],
    ) -> None:
        """`found` blames the merge, `commits` are new with it, and `earlier` are the changes that the trunk has."""
        self._experiment, self._branch, self._found, self._commits = experiment, branch, found, commits
        self._trunk, self._merge = found.edit
        self._earlier = earlier
        self._dropped: list[PlacedChange] = []  # the branch's changes whose lines the merge has as the trunk has them

    def explained_by(self, changes: Sequence[PlacedChange], inherited: Sequence[Move]) -> list[PlacedChange] | None:
        """The changes to report in place of the merge's, or None if these do not explain it.

        `inherited` is what the branch has from commits that are not to be blamed.
        """
        edited = [self._edited(each) for each in changes]
        arrived = [each for each, (_, by_trunk) in zip(changes, edited, strict=True) if by_trunk]
        self._dropped += [each for each in changes if each not in arrived and each not in self._dropped]
        rewritten = [each for each, (by_merge, _) in zip(changes, edited, strict=True) if by_merge]
        chosen = self._that_fit([each for each in arrived if each not in rewritten], inherited)
        chosen = self._that_fit(arrived, inherited) if chosen is None else chosen
        if chosen is None and (dropped := self._dropped_from_trunk()):
            chosen = self._that_fit([*dropped, *arrived], inherited)
        if chosen is None:
            chosen = [each for each in arrived if same_way(each.values, self._found.values)]
            shares = readings_of([*(each.values for each in arrived), *inherited], self._found.values)
            if max(shares) < 1 - BRANCH_TOLERANCE:
                return None
            ends_alike = bool(arrived) and same(arrived[-1].change.after, self._found.change.after)
            if not (ends_alike or any(abs(share - 1) <= BRANCH_TOLERANCE for share in shares)):
                suspects = [suspect for each in chosen for suspect in each.change.suspects]
                why = "The changes on the merged branch do not add up to the merge's, so some may not have arrived."
                return [self._found.among([*suspects, self._merge], why)]
        kept = [each for each in chosen if each.change.culprit or same_way(each.values, self._found.values)]
        reported = [self._through_merge(each, each in rewritten, alone=len(kept) == 1) for each in kept]
        lost = [each for each in changes if each not in chosen]
        return [self._mentioning(each, lost) for each in reported]

    def unexplained(self, result: MetricResult) -> PlacedChange:
        """`result` is that of the search of the branch."""
        found, cleared = self._mentioning(self._found, self._dropped), [each.change.culprit for each in self._dropped]
        commits = [each for each in self._commits if each not in cleared]
        if result.verdict is Verdict.INCONCLUSIVE:
            why = f"The merge brings the change in. Its branch could not be searched: {result.reason}."
        elif commits and self._tip_has_the_new_value():
            why = (
                "The merge brings the change in. Its branch has such a value for another reason too, "
                "which hides the commit that made it."
            )
        else:
            note = "The merged branch does not show this change by itself: it comes from joining the two sides."
            return found if found != self._found else found.noted(note)
        return found.among([*commits, self._merge], why)

    @staticmethod
    def _mentioning(found: PlacedChange, lost: Sequence[PlacedChange]) -> PlacedChange:
        for each in lost:
            if same_way(each.values, found.values):
                found = found.mentioning(each, "but the merge does not bring it in")
        return found

    def _edited(self, found: PlacedChange) -> tuple[bool, bool]:
        """Whether the merge has other lines for this change than the branch has, and than the trunk has."""
        path = [*found.edit, self._branch.revisions[-1], self._merge, self._trunk]
        rewrites = self._experiment.history.rewrites(path)
        if rewrites is None:
            return False, True
        places = {each.index for each in rewrites if each.overlaps}
        return 3 in places, 4 in places

    def _dropped_from_trunk(self) -> list[PlacedChange]:
        """The steps that the merge makes if it undoes the earlier changes whose lines it rewrites."""
        steps = []
        for each in self._earlier:
            rewrites = self._experiment.history.rewrites([*each.edit, self._trunk, self._merge]) or ()
            if any(rewrite.index == 3 and rewrite.overlaps for rewrite in rewrites):
                after, before = each.values
                kind = change_kind(before, after, self._branch.metric.direction)
                change = replace(self._found.change, before=before, after=after, kind=kind)
                steps.append(replace(self._found, change=change))
        return steps

    def _that_fit(self, changes: Sequence[PlacedChange], inherited: Sequence[Move]) -> Sequence[PlacedChange] | None:
        """All of them if they add up to the merge's step, or else the only choice of them that does."""

        def fit(some: Sequence[PlacedChange]) -> bool:
            return add_up_to([*(each.values for each in some), *inherited], self._found.values, self._branch.noise)

        if fit(changes):
            return changes
        sizes = range(len(changes) if len(changes) <= MOST_COMBINED else 0)
        fitting = [some for size in sizes for some in combinations(changes, size) if fit(some)]
        return fitting[0] if len(fitting) == 1 else None

    def _through_merge(self, inner: PlacedChange, rewritten: bool, alone: bool) -> PlacedChange:
        whole = self._found.change
        if rewritten:
            why = f"On its branch {inner.label} makes this change, but the merge rewrites its lines."
            inner = inner.among([*inner.change.suspects, self._merge], why)
        share = whole.share and whole.share * (1.0 if alone else part_of([inner.values], whole.values))
        confidence = min(inner.change.confidence, whole.confidence)
        merge = None if inner.change.culprit == self._merge else self._merge
        change = replace(inner.change, merge=merge, share=share, confidence=confidence)
        return replace(inner, change=change, position=self._found.position)

    def _tip_has_the_new_value(self) -> bool:
        tip, metric = self._branch.revisions[-1], self._branch.metric.name
        values = [each.value(metric) for each in self._experiment.measurements if each.revision == tip.id]
        value = statistics.median(numbers) if (numbers := finite(values)) else values[-1]
        return part_of([(self._found.change.before, value)], self._found.values) >= 1 - BRANCH_TOLERANCE
