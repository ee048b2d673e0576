"""Which of the changes along a line are still in force at its end. The others are only mentioned."""

from collections.abc import Iterator, Sequence

from trainbisect.blame.lines import PlacedChange, SearchedLine
from trainbisect.blame.sizes import add_up_to, backwards, part_of
from trainbisect.search.equality import same
from trainbisect.search.thresholds import UNDONE_SHARE
from trainbisect.values.change import ChangeKind, same_way
from trainbisect.values.history import History, Rewrite
from trainbisect.values.metric import is_number
from trainbisect.values.revision import Revision


def in_force(history: History, line: SearchedLine, changes: Sequence[PlacedChange]) -> list[PlacedChange]:
    return _Reverts(history, line, changes).in_force()


class _Reverts:
    def __init__(self, history: History, line: SearchedLine, changes: Sequence[PlacedChange]) -> None:
        self._history, self._line = history, line
        self._all = sorted(changes, key=lambda each: each.position)
        self._left = dict(enumerate(self._all))  # by their index in `_all`
        self._undone: list[tuple[PlacedChange, PlacedChange]] = []
        self._edits: dict[tuple[int, int], Rewrite | None] = {}

    def in_force(self) -> list[PlacedChange]:
        # The surest signs come first, so that a revert is paired with the change that it answers.
        for rule in (self._plain_revert, self._revert_beside, self._lines_removed, self._landed_again):
            for first, later in self._pairs():
                rule(first, later)
        for first in list(self._left):
            self._doubt_if_overwritten(first)
        left = list(self._left.values())
        for undone, by in self._undone if left else ():
            heirs = [each for each in left if same_way(each.values, undone.values)] or left
            heir = next((each for each in heirs if each.position >= by.position), heirs[0])
            left[left.index(heir)] = heir.mentioning(undone, f"but {by.label} undid it")
        return left

    def _pairs(self) -> Iterator[tuple[int, int]]:
        """Each change that is left, with those before it from the nearest on."""
        steps = [at for at, each in enumerate(self._all) if not each.change.gradual]
        for later in steps:
            for first in reversed(steps):
                if {first, later} <= self._left.keys() and self._all[first].position < self._all[later].position:
                    yield first, later

    def _plain_revert(self, first: int, later: int) -> None:
        if self._cancels(first, later) and self._rewrites(first, later):
            self._drop(first, later, both=True)

    def _revert_beside(self, first: int, later: int) -> None:
        if self._cancels(first, later) and self._edit(first, later):
            self._drop(first, later, both=True)

    def _lines_removed(self, first: int, later: int) -> None:
        """The lines are as they were before, in a revision that also makes some other change."""
        if not self._rewrites(first, later):
            return
        one, other = self._all[first], self._all[later]
        rewrites = self._history.rewrites([*one.edit[::-1], self._line.revisions[other.position]])
        if rewrites is None or any(each.overlaps for each in rewrites):
            return
        taken_back = self._taken_back(first, later)
        if 0 < taken_back < UNDONE_SHARE:
            why = f"{other.label} takes out the lines of {one.label}, but only a part of the change goes with them."
            self._suspect(first, later, why)
        else:
            self._drop(first, later, both=self._is_spent(first, later))

    def _landed_again(self, first: int, later: int) -> None:
        if self._taken_back(first, later) < UNDONE_SHARE or not self._recurs(first, later):
            return
        one, other = self._all[first].change, self._all[later].change
        # A change can be switched off from elsewhere, and then only the return of the old value shows it.
        returns = same(one.before, other.after) or (later == first + 1 and self._cancels(first, later))
        if returns or not is_number(one.after) or self._rewrites(first, later):
            self._drop(first, later, both=self._is_spent(first, later))

    def _doubt_if_overwritten(self, first: int) -> None:
        """A merge that moves the metric and settles a conflict over a culprit's lines may have dropped its change."""
        one = self._left[first]
        for later, other in enumerate(self._all):
            last = other.change.suspects[-1]
            merge = other.change.merge or (last if len(last.parents) > 1 else None)
            if not (one.change.culprit and merge and other.position > one.position and self._rewrites(first, later)):
                continue
            if last == merge or not self._history.contains(last, one.change.culprit):
                why = f"{one.label} made this change, but the merge {merge.label} rewrites its lines."
                self._left[first] = one.among([one.change.culprit, merge], why)
                return

    def _drop(self, first: int, later: int, both: bool) -> None:
        del self._left[first]
        if both:
            del self._left[later]
        self._undone.append((self._all[first], self._all[later]))

    def _suspect(self, first: int, later: int, why: str) -> None:
        others = [each for suspect in self._all[later].change.suspects for each in self._with_branch(suspect)]
        self._left[first] = self._left[first].among([*self._left[first].change.suspects, *others], why)

    def _with_branch(self, revision: Revision) -> list[Revision]:
        branch = self._history.merged_by(revision)[1:]
        return [*branch[self._line.inherited(self._history, branch) :], revision]

    def _taken_back(self, first: int, later: int) -> float:
        return part_of([backwards(self._all[later].values)], self._all[first].values)

    def _cancels(self, first: int, later: int) -> bool:
        one, other = self._all[first].change, self._all[later].change
        if is_number(one.before) and not is_number(one.after) and not same(one.before, other.after):
            return False  # a NaN that ends at another value than it began at leaves a change behind
        return add_up_to([backwards(other.values)], one.values, self._line.noise)

    def _recurs(self, first: int, later: int) -> bool:
        one, other = self._all[first], self._all[later]
        return any(each.position > other.position and same_way(each.values, one.values) for each in self._all)

    def _is_spent(self, first: int, later: int) -> bool:
        """Whether the later change is no more than the way back between two landings."""
        if self._all[later].change.kind is ChangeKind.REGRESSION:
            return self._cancels(first, later)  # any rest of it is what the user is looking for
        return self._recurs(first, later) and UNDONE_SHARE <= self._taken_back(first, later) <= 1 / UNDONE_SHARE

    def _rewrites(self, first: int, later: int) -> bool:
        edit = self._edit(first, later)
        return edit is not None and edit.overlaps

    def _edit(self, first: int, later: int) -> Rewrite | None:
        """What the later change does to the lines of the first. If no one knows, a change answers the one before it."""
        if (first, later) not in self._edits:
            one, other, revisions = self._all[first], self._all[later], self._line.revisions
            start = other.position - (1 if other.change.merge else len(other.change.suspects))
            path = [*one.edit, revisions[max(start, one.position)], revisions[other.position]]
            rewrites = self._history.rewrites(path)
            if rewrites is None:
                rewrites = [Rewrite(3)] if later == first + 1 else []
            self._edits[first, later] = next((each for each in rewrites if each.index == 3), None)
        return self._edits[first, later]
