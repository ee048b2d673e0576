"""Find a small set of edits that restores a value, where edits may only work together."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain, combinations
from typing import Generic, TypeVar

from trainbisect.search.locate import locate
from trainbisect.search.types import Reading, Settings
from trainbisect.values.progress import Progress

Edit = TypeVar("Edit", bound=Hashable)

# Each member of the set costs a bisection of its own, and a longer answer is hardly better than the whole diff.
MOST_KEPT = 16
# Dropping two at once finds the halves of a rename, which fail apart. It costs a run for each pair.
_MOST_PAIRED = 6
_NO_LIMIT = 10**6  # answers are remembered, so the caller's own budget is the only one


class TooManyEdits(Exception):
    """No small set restores the value."""


class SubsetSearch(Generic[Edit]):
    """`restores` tries a set of edits. A set that breaks the workload does not restore, and so a needed import is
    kept with the line that uses it. The empty set is taken not to restore."""

    def __init__(
        self, restores: Callable[[frozenset[Edit]], bool], on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        self._try = restores
        self._on_progress = on_progress
        self._answers: dict[frozenset[Edit], bool] = {frozenset(): False}

    def fewest(self, tiers: Sequence[Sequence[Edit]], file_of: Callable[[Edit], Hashable]) -> list[Edit] | None:
        """A set that restores, and that fails to without any one member. None if even all the edits do not.

        A tier is only looked at when those before it are not enough.
        """
        files: dict[Hashable, list[Edit]] = {}
        for tier in tiers:
            for edit in tier:
                files.setdefault(file_of(edit), []).append(edit)
            if self._restores(list(files.values())):
                # Files first: most edits that need one another are in one file, and so stay together.
                kept = self._minimal(list(files.values()))
                return list(chain(*self._minimal([[edit] for edit in chain(*kept)])))
        return None

    def _minimal(self, candidates: list[list[Edit]]) -> list[list[Edit]]:
        kept: list[list[Edit]] = []
        while not self._restores(kept):
            if len(kept) == MOST_KEPT:
                raise TooManyEdits(f"it takes more than {MOST_KEPT} hunks to restore the value")
            count = self._fewest_leading(kept, candidates)
            candidates, needed = candidates[: count - 1], candidates[count - 1]
            # What was kept before may only have propped up candidates that have now been dropped.
            kept = [needed] if self._restores([needed]) else [*kept, needed]
        return self._pruned(kept)

    def _fewest_leading(self, kept: list[list[Edit]], candidates: list[list[Edit]]) -> int:
        """Bisect a history that starts with every candidate applied, and takes one away at each step."""

        def measure(position: int, drawn_against: int | None) -> Reading:
            restores = self._restores([*kept, *candidates[: len(candidates) - position]])
            return Reading(position, float(restores), drawn_against=drawn_against)

        settings = Settings(noisy=False, max_measurements=_NO_LIMIT)
        result = locate(len(candidates), measure, settings, on_progress=self._on_progress)
        return len(candidates) - result.steps[0].suspects[0] + 1

    def _pruned(self, kept: list[list[Edit]]) -> list[list[Edit]]:
        for size in (1, 2) if len(kept) <= _MOST_PAIRED else (1,):
            for dropped in combinations(kept, size):
                rest = [group for group in kept if group not in dropped]
                if self._restores(rest):
                    return self._pruned(rest)
        return kept

    def _restores(self, groups: Sequence[Sequence[Edit]]) -> bool:
        edits = frozenset(chain(*groups))
        if edits not in self._answers:
            self._answers[edits] = self._try(edits)
        return self._answers[edits]
