"""A line of revisions that is searched for one metric: the range itself, or a branch that was merged into it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.blame.sizes import Move
from trainbisect.values.change import same_way
from trainbisect.values.history import History
from trainbisect.values.metric import Metric
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class SearchedLine:
    revisions: Sequence[Revision]
    metric: Metric
    noise: float | None  # as in MetricOutcome
    # What these contain is not blamed on this line: the good end, and the other parent of each merge that led here.
    bases: tuple[Revision, ...]

    def inherited(self, history: History, revisions: Sequence[Revision]) -> int:
        """Count the leading commits that one of the bases already contains. Each is a parent of the next."""

        def is_new(revision: Revision) -> bool:
            return not any(history.contains(base, revision) for base in self.bases)

        return 0 if not revisions or is_new(revisions[0]) else bisect_left(revisions, True, lo=1, key=is_new)


@dataclass(frozen=True)
class PlacedChange:
    change: Change
    position: int  # where it shows on the line: that of its last suspect, or of the merge that brought it
    parent: Revision  # of its first suspect

    @property
    def values(self) -> Move:
        return self.change.values

    @property
    def edit(self) -> tuple[Revision, Revision]:
        return self.parent, self.change.suspects[-1]

    @property
    def label(self) -> str:
        first, last = self.change.suspects[0], self.change.suspects[-1]
        return first.label if first == last else f"one of {first.label} to {last.label}"

    def noted(self, *notes: str) -> "PlacedChange":
        return replace(self, change=replace(self.change, notes=(*self.change.notes, *notes)))

    def mentioning(self, other: "PlacedChange", fate: str) -> "PlacedChange":
        """With a note on a change that did not last."""
        what = "such a change too" if same_way(self.values, other.values) else "a change the other way"
        reverted = dict.fromkeys([*self.change.reverted, *other.change.reverted, other.change.culprit])
        change = replace(self.change, reverted=tuple(filter(None, reverted)))
        return replace(self, change=change).noted(f"Not in force: {other.label} made {what}, {fate}.")

    def among(self, suspects: Sequence[Revision], why: str) -> "PlacedChange":
        """With suspects in place of its culprit."""
        unique = tuple({each.id: each for each in suspects}.values())
        return replace(self, change=replace(self.change, culprit=None, suspects=unique, likeliest=None)).noted(why)
