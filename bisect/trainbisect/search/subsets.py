"""Find a small set of edits that restores a value, where edits may only work together."""

import random
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, chain, combinations
from typing import Generic, Protocol, TypeVar

Edit = TypeVar("Edit", bound=Hashable)

# Each member of the set costs a bisection of its own, and a longer answer is hardly better than the whole diff.
MOST_KEPT = 16
# Dropping two at once finds the halves of a rename, which fail apart. It costs a run for each pair.
_MOST_PAIRED = 4
_MOST_SHUFFLES = 6  # of edits that break the workload however they are divided; they then count as one


class TooManyEdits(Exception):
    """No small set restores the value."""


class EditTrials(Protocol[Edit]):
    def restores(self, edits: frozenset[Edit]) -> bool | None:
        """None where the workload breaks, which says nothing about the value."""

    def completed(self, edits: frozenset[Edit]) -> frozenset[Edit]:
        """With the edits that these seem to need. A trial that breaks may add to what is known of that."""

    def can_run(self, edits: frozenset[Edit]) -> bool:
        """False only where a trial is sure to break."""


class SubsetSearch(Generic[Edit]):
    def __init__(self, trials: EditTrials[Edit], weights: Mapping[Edit, float]) -> None:
        """The weights say how likely each edit is to matter. They only steer."""
        self._trials, self._weights = trials, weights
        self._answers: dict[frozenset[Edit], bool | None] = {frozenset(): False}
        self._random = random.Random(0)
        self.smallest: frozenset[Edit] | None = None  # of the sets that have restored the value so far

    def fewest(self, groups: Sequence[Sequence[Edit]]) -> list[Edit] | None:
        """A set that restores, and that fails to without any one member. None if even all the edits do not.

        The members of a group are tried together at first.
        """
        if (
            kept := self._minimal(sorted(map(list, groups), key=lambda group: -self._weight(group) / len(group)))
        ) is None:
            return None
        # One that needs many others goes last, since it would otherwise take the credit for them.
        members = [edit for edit in self._weights if edit in kept]
        members.sort(key=lambda edit: (len(self._trials.completed(frozenset([edit]))), -self._weights[edit]))
        kept = self._minimal([[edit] for edit in members]) or kept
        if len(kept) > MOST_KEPT:
            raise TooManyEdits(f"it takes more than {MOST_KEPT} hunks to restore the value")
        return self._pruned([edit for edit in members if edit in kept] + [*kept.difference(members)])

    def _minimal(self, candidates: list[list[Edit]]) -> frozenset[Edit] | None:
        kept: list[Edit] = []
        for _ in range(MOST_KEPT):
            if (needed := self._last_needed(kept, candidates)) is None:
                return None
            kept += needed
            # What was kept before may only have propped up candidates that have now been dropped.
            for edits in (needed, kept):
                if self._restores(edits):
                    return self._trials.completed(frozenset(edits))
        raise TooManyEdits(f"it takes more than {MOST_KEPT} hunks to restore the value")

    def _last_needed(self, kept: list[Edit], candidates: list[list[Edit]]) -> list[Edit] | None:
        """Bisect for the fewest leading candidates that restore. The last is returned, and those before it are left."""
        low, high, broken = 0, len(candidates), 0
        while high - low > 1 and broken < _MOST_SHUFFLES:
            sums = list(accumulate(map(self._weight, candidates[low:high])))
            middle = low + 1 + min(range(high - low - 1), key=lambda at: abs(sums[at] - sums[-1] / 2))
            restores = self._restores([*kept, *chain(*candidates[:middle])])
            broken = broken + 1 if restores is None else 0
            if restores is None:  # two that need each other have an even chance of landing on one side
                candidates[low:high] = self._random.sample(candidates[low:high], high - low)
            else:
                low, high = (low, middle) if restores else (middle, high)
        if not self._restores([*kept, *chain(*candidates[:high])]):
            return None
        needed = list(chain(*candidates[low:high]))
        del candidates[low:]
        return needed

    def _pruned(self, kept: list[Edit]) -> list[Edit]:
        """Each is left out in turn, also where it seemed to be needed."""
        for size in (1, 2) if len(kept) <= _MOST_PAIRED else (1,):
            for dropped in combinations(kept, size):
                rest = frozenset(kept).difference(dropped)
                if self._trials.can_run(rest) and self._answer(rest):
                    return self._pruned([edit for edit in kept if edit in rest])
        return kept

    def _restores(self, edits: Sequence[Edit]) -> bool | None:
        tried = None
        while (whole := self._trials.completed(frozenset(edits))) != tried:
            tried = whole
            if (answer := self._answer(whole)) is not None:
                return answer
        return None

    def _answer(self, edits: frozenset[Edit]) -> bool | None:
        if edits not in self._answers:
            self._answers[edits] = self._trials.restores(edits) if self._trials.can_run(edits) else None
        if self._answers[edits] and (self.smallest is None or len(edits) < len(self.smallest)):
            self.smallest = edits
        return self._answers[edits]

    def _weight(self, group: Sequence[Edit]) -> float:
        return sum(self._weights[edit] for edit in group)
