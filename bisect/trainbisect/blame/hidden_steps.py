"""Looks for the steps that halving passes over because they cancel: a revert, and the landing before or after it.

The history says where a culprit's change may have been undone, a glance looks there, and only a search decides.
"""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.bisector import Bisector
from trainbisect.blame.lines import PlacedChange, SearchedLine
from trainbisect.blame.sizes import Move, backwards, part_of
from trainbisect.search.glance import first_value, glance
from trainbisect.search.pair_test import PairAnswer
from trainbisect.search.thresholds import LEAST_REVERT, MOST_REVERTS_TRIED, MOST_RUNS_OF_A_GLANCE, UNDONE_SHARE
from trainbisect.search.types import Step
from trainbisect.values.change import same_way
from trainbisect.values.history import Rewrite
from trainbisect.values.metric import Failure, Value, finite, kind_of
from trainbisect.values.progress import Phase
from trainbisect.values.records.search import Verdict
from trainbisect.values.revision import Revision

_MOST_EARLIER = 2  # an earlier landing changes no verdict
_NEXT_FEW = 3  # where the history cannot tell: a bad release is withdrawn by one of the next few


class Unchecked(Exception):
    """A change may have been undone, and the runs that would tell could not be made."""

    def __init__(self, suspects: Sequence[Revision], why: str) -> None:
        super().__init__(why)
        self.suspects = suspects


class HiddenSteps:
    def __init__(self, bisector: Bisector, line: SearchedLine, steps: Sequence[Step]) -> None:
        self._bisector, self._experiment, self._line = bisector, bisector.experiment, line
        self._steps = list(steps)
        self._searched: set[int] = set()

    def after(self, found: PlacedChange) -> list[Step]:
        """The steps around the later revisions that undo this change. Raises Unchecked."""
        onward = self._line.revisions[found.position :]
        # The first link leads from a commit on a branch to its merge.
        rewrites = self._rewrites([*found.edit, *onward], first=3)
        positions = [found.position + each.index - 2 for each in rewrites]
        return [step for at in self._unknown(positions)[:MOST_REVERTS_TRIED] for step in self._around(at, found, True)]

    def before(self, found: PlacedChange) -> list[Step]:
        """The steps around the earlier revisions that had this change already."""
        rewrites = self._rewrites(self._line.revisions[found.position :: -1], first=2)
        positions = [found.position - each.index for each in rewrites]
        # It takes two edits to land a change and to take it out again, so before the oldest there is nothing to see.
        positions = [at for at in positions if at > min(positions)]
        return [step for at in self._unknown(positions)[:_MOST_EARLIER] for step in self._around(at, found, False)]

    def _rewrites(self, path: Sequence[Revision], first: int) -> list[Rewrite]:
        if len(path) <= first or path[0].is_environment:
            return []
        rewrites = self._experiment.history.rewrites(path)
        if rewrites is None:
            return [Rewrite(index) for index in range(first, len(path))[:_NEXT_FEW]]
        return sorted((each for each in rewrites if each.index >= first), key=lambda each: -each.likeness)

    def _unknown(self, positions: Sequence[int]) -> list[int]:
        return [at for at in positions if self._stretch(at)]

    def _stretch(self, at: int) -> tuple[int, int] | None:
        """The ends of the stretch around a position that was taken to be level; None unless it lies inside one."""
        low = max((step.suspects[-1] for step in self._steps if step.suspects[0] - 1 <= at), default=0)
        last = len(self._line.revisions) - 1
        high = min((step.suspects[0] - 1 for step in self._steps if step.suspects[0] - 1 > at), default=last)
        return (low, high) if low < at < high and at not in self._searched else None

    def _around(self, at: int, found: PlacedChange, later: bool) -> list[Step]:
        if not (stretch := self._stretch(at)):
            return []
        low, high = stretch
        try:
            place = self._place_that_differs(at, low, high, found, later)
            steps = [] if place is None else self._search(low, place, found)
            if steps and place is not None:
                steps += self._search(place, high, found)
        except _NoAnswer as why:
            if not later:
                return []
            label = self._line.revisions[at].label
            note = f"{found.label} made this change, but {label} may have undone it, which was not settled: {why}."
            raise Unchecked(self._line.revisions[at + 1 : high + 1], note) from None
        self._steps += steps
        return steps

    def _place_that_differs(self, at: int, low: int, high: int, found: PlacedChange, later: bool) -> int | None:
        """This position, or its neighbour if it cannot be measured, unless it is level with its stretch."""
        levels = [(low, step.after) for step in self._steps if step.sides[1] == low]
        levels += [(high, step.before) for step in self._steps if step.sides[0] == high]
        (end, level), undoing = levels[0 if later else -1], backwards(found.values) if later else found.values
        for place in (at, at + 1 if later else at - 1):
            if low < place < high and (differs := self._differs(place, end, level, undoing)) is not None:
                return place if differs else None
        return None

    def _differs(self, at: int, end: int, level: Value, undoing: Move) -> bool | None:
        """Whether it may differ from an end of its stretch. None for a revision that fails in a way of its own."""
        line = self._line
        metric = replace(line.metric, noisy=line.noise != 0)
        # Use only this call's runs: a negative result is never checked again.
        runs = self._bisector.runs_of(line.revisions[end], line.revisions[at], metric, fresh=True)
        if (value := first_value(runs, 1, Phase.CHECKING_FOR_A_REVERT)) is None:
            raise _NoAnswer(runs.stopped)
        if isinstance(value, Failure) and kind_of(value) not in map(kind_of, (level, *undoing)):
            return None
        if len(numbers := finite([level, value, *undoing])) < 4:
            return same_way((level, value), undoing)
        # Nothing tells whether effects add or multiply, so the smaller is looked for.
        size = (numbers[3] - numbers[2]) / max(abs(numbers[0]), abs(numbers[2]) or abs(numbers[3]))
        effects = (UNDONE_SHARE * size,) if line.noise else (LEAST_REVERT * size, -LEAST_REVERT * size)
        seen = glance(runs, (0, 1), effects, MOST_RUNS_OF_A_GLANCE, line.noise, phase=Phase.CHECKING_FOR_A_REVERT)
        return seen.answer is not PairAnswer.SAME

    def _search(self, low: int, high: int, found: PlacedChange) -> list[Step]:
        revisions, bisector = self._line.revisions, self._bisector
        self._searched.add(high)
        self._experiment.observer.say(
            f"the change at {found.label} may come and go; searching {revisions[low].label}..{revisions[high].label}"
        )
        if self._line.noise and len(ends := finite(found.values)) == 2:
            size = abs(ends[1] - ends[0]) / max(map(abs, ends))
            bisector = bisector.with_min_effect(LEAST_REVERT * size)
        result = bisector.locate(revisions[low : high + 1], self._line.metric)
        if result.verdict is Verdict.INCONCLUSIVE and not (result.steps and all(each.settled for each in result.steps)):
            raise _NoAnswer(result.reason)
        share = found.change.share
        return [
            replace(step.moved_by(low), share=share and share * part_of([step.values], found.values))
            for step in result.steps
        ]


class _NoAnswer(Exception):
    """The message says why."""
