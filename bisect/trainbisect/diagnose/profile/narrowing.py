"""Finds the narrowest functions that hold a change in cost, and that stand out from the noise between runs."""

import math
import statistics
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from trainbisect.diagnose.profile.moved import MovedCosts
from trainbisect.diagnose.profile.stacks import Costs, FunctionKey, Stack, mean_of, summed

_MOST_PLACES = 12
_LEAST_SHARE_OF_CHANGE = 0.1  # anything smaller is counted with its caller
_LEAST_SHARE_IN_CALLER = 0.2  # of a change, that must still show in the nearest function that both sides ran


@dataclass(frozen=True)
class Limits:
    """How far every run of one side must be above the other side's median."""

    factor: float = 1.25
    share: float = 0.03  # of all that the runs spent
    amount: float = 0.0
    sample: float = 0.0  # what one sample stands for; 0 where nothing is sampled
    drifts: bool = False  # a machine that is slower in one run makes everything in it dearer


@dataclass(frozen=True)
class SideCosts:
    good: Sequence[Costs]
    bad: Sequence[Costs]

    @property
    def change(self) -> float:
        before, after = (statistics.median(sum(run.values()) for run in side) for side in (self.good, self.bad))
        return after - before


@dataclass(frozen=True)
class Place:
    function: FunctionKey
    good: Costs  # the stacks that are charged to it, in a mean run
    bad: Costs
    before: float  # their sum in a median run; on the cheaper side, with the code that has moved into it
    after: float

    @property
    def change(self) -> float:
        return self.after - self.before


class _Extent(IntEnum):
    LINE = 0  # one line of a function, with the libraries that it calls
    BODY = 1  # all of its lines
    CALLS = 2  # and the project's other functions that they call


class _Part(NamedTuple):
    extent: _Extent
    function: FunctionKey
    code: str = ""  # of a line. Empty for those that only one side ran, which count as one: the edit


_Totals = list[dict[_Part, float]]  # for each run


def narrowest(runs: SideCosts, limits: Limits) -> list[Place]:
    """The largest first. Each cost is charged to one function only."""
    if not (runs.good and runs.bad):
        return []
    judge, left = _Judge(runs, limits), runs
    places: dict[FunctionKey, Place] = {}
    least = None
    for _ in range(_MOST_PLACES):
        totals = judge.totals(left)
        levels = {each: judge.levels(each, totals) for each in dict.fromkeys(chain(*chain(*totals)))}
        changed = {each: judge.place(each, left, *pair) for each, pair in levels.items() if pair}
        net = {each: judge.without_moved_cost(each, place, totals) for each, place in changed.items()}
        found = {each: place for each, place in net.items() if place}
        if least is None:
            least = _LEAST_SHARE_OF_CHANGE * max((abs(place.change) for place in found.values()), default=0)
        real = [part for part in found if abs(found[part].change) >= least and judge.is_new_cost(changed[part])]
        if not real:
            break
        # A function's own lines come first: a sample in a generator may lack its callers, which then look narrower.
        place = found[min(real, key=lambda part: (part.extent is _Extent.CALLS, *_breadth(found[part]), part.extent))]
        left = SideCosts(*([_without(run, place) for run in side] for side in (left.good, left.bad)))
        places[place.function] = _joined(places[place.function], place) if place.function in places else place
    return sorted((place for place in places.values() if place.change), key=lambda place: -abs(place.change))


def share_of(place: Place, places: Sequence[Place], runs: SideCosts) -> float:
    """Of the whole change, or of all that moved its way where that is more."""
    same_way = sum(each.change for each in places if each.change * place.change > 0)
    return place.change / (max if place.change > 0 else min)(same_way, runs.change)


class _Judge:
    def __init__(self, runs: SideCosts, limits: Limits) -> None:
        self._limits = limits
        sides = (runs.good, runs.bad)
        shared = set.intersection(
            *({(at.key, at.code) for stack in chain(*side) for at in stack.places} for side in sides)
        )
        self._parts = {stack: _parts_of(stack, shared) for stack in chain(*chain(*sides))}
        self._moved = MovedCosts(*sides)
        self._totals = self.totals(runs)
        self._wholes = [[sum(run.values()) for run in side] for side in sides]

    def totals(self, runs: SideCosts) -> list[_Totals]:
        return [
            [summed((part, cost) for stack, cost in run.items() for part in self._parts[stack]) for run in side]
            for side in (runs.good, runs.bad)
        ]

    def place(self, part: _Part, runs: SideCosts, before: float, after: float) -> Place:
        means = (mean_of(side) for side in (runs.good, runs.bad))
        good, bad = ({stack: cost for stack, cost in each.items() if part in self._parts[stack]} for each in means)
        return Place(part.function, good, bad, before, after)

    def without_moved_cost(self, part: _Part, place: Place, totals: Sequence[_Totals]) -> Place | None:
        """The place as compared with the code that it took over, if the difference then still stands out."""
        pair = self.levels(part, totals, self._moved.into(place.good, place.bad, is_growth=place.change > 0))
        return pair and replace(place, before=pair[0], after=pair[1])

    def levels(self, part: _Part, totals: Sequence[_Totals], moved: float = 0.0) -> tuple[float, float] | None:
        """Its median cost on the two sides, if the difference stands out. `moved` is added to the lower."""
        costs = [[run.get(part, 0.0) for run in side] for side in totals]
        medians = list(map(statistics.median, costs))
        low, high = (0, 1) if medians[0] < medians[1] else (1, 0)
        medians[low] += moved
        base, least = medians[low], min(costs[high])
        limits, whole = self._limits, max(map(statistics.median, self._wholes))
        gap = least - base * self._drift(part, low, high, moved)
        noise = 3 * math.sqrt((base + least) * limits.sample)  # counts of samples vary by their square root
        enough = max((limits.factor - 1) * base, limits.share * whole, limits.amount, noise)
        return (medians[0], medians[1]) if gap > enough else None

    def is_new_cost(self, place: Place) -> bool:
        """False where its caller spends as much as before, and only shares it out differently."""
        costs = place.bad if place.change > 0 else place.good
        callers = [_Part(_Extent.CALLS, frame.key) for frame in max(costs, key=costs.__getitem__).places]
        callers = callers[: callers.index(_Part(_Extent.CALLS, place.function)) + 1]
        shared = [each for each in callers if all(any(each in run for run in side) for side in self._totals)]
        if not shared:
            return True
        before, after = (statistics.median(run.get(shared[-1], 0.0) for run in side) for side in self._totals)
        return (after - before) / place.change >= _LEAST_SHARE_IN_CALLER

    def _drift(self, part: _Part, low: int, high: int, moved: float) -> float:
        """How much dearer the rest of the run was on the same side. With too little else to go by, the worst likely."""
        if not self._limits.drifts:
            return 1.0
        rest = [
            statistics.median(whole - run.get(part, 0.0) for whole, run in zip(wholes, totals, strict=True))
            for wholes, totals in zip(self._wholes, self._totals, strict=True)
        ]
        rest[low] -= moved
        is_little = rest[low] <= 0.2 * statistics.median(self._wholes[low])
        return 1.15 if is_little else min(max(1.0, rest[high] / rest[low]), 2.0)


def _parts_of(stack: Stack, shared_lines: Set[tuple[FunctionKey, str]]) -> list[_Part]:
    parts = [_Part(_Extent.CALLS, function) for function in dict.fromkeys(frame.key for frame in stack.places)]
    for last in stack.places[-1:]:
        code = last.code if (last.key, last.code) in shared_lines else ""
        parts += [_Part(_Extent.BODY, last.key), _Part(_Extent.LINE, last.key, code)]
    return parts


def _without(costs: Costs, place: Place) -> Costs:
    return {stack: cost for stack, cost in costs.items() if stack not in place.good and stack not in place.bad}


def _joined(one: Place, other: Place) -> Place:
    good, bad = {**one.good, **other.good}, {**one.bad, **other.bad}
    return Place(one.function, good, bad, one.before + other.before, one.after + other.after)


def _breadth(place: Place) -> tuple[float, int]:
    """Of two functions with the same stacks, the one that is called by the other is the narrower."""
    costs = {**place.good, **place.bad}
    keys = [frame.key for frame in max(costs, key=costs.__getitem__).places]
    return round(sum(place.good.values()) + sum(place.bad.values()), 6), keys[::-1].index(place.function)
