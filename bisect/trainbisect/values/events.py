"""Events: the steps of all the series that one change moved. They are what a maintainer triages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import Literal

from trainbisect.values.change import same_way, size_of
from trainbisect.values.metric import Failure, Value, is_number
from trainbisect.values.revision import Revision
from trainbisect.values.series import Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

_LARGEST_SIZE = math.log(1000)  # a NaN, or any other sign that something is broken, ranks as this factor
_SIZE_FROM_ZERO = math.log(10)  # a count that goes from 0 to 1 has no factor, and ranks as this one


class EventState(Enum):
    OPEN = "open"
    FIXED = "fixed"
    RETIRED = "retired"  # it was never fixed, and nothing that it moved is still measured


@dataclass(frozen=True)
class Expected:
    """An entry of expected.toml."""

    commit: str
    reason: str
    link: str | None = None
    benchmark: str = "*"
    kind: Literal["regression", "failure"] = "regression"


@dataclass(frozen=True)
class MovedSeries:
    step: SeriesChange
    state: EventState
    fix: SeriesChange | None = None
    command: str | None = None  # None for a series that is retired and has no successor
    successor: Series | None = None  # which has the same level
    is_confirmed: bool = True  # False for a jump among the newest points
    now: Value | None = None  # where the series stands at its newest result, if the step is still open in it
    affected: tuple[str, ...] | None = None  # the releases that surely have it; None if the series reaches no release

    @property
    def finite_size(self) -> float:
        """Of an open step, no more than is left of it at the newest result."""
        before, after = self.step.before, self.step.after
        size = _finite_size(before, after)
        if not (is_number(before) and is_number(after) and is_number(self.now)):
            return size
        is_left = self.now != before and same_way((before, self.now), (before, after))
        return min(size, _finite_size(before, self.now)) if is_left else 0.0

    @property
    def lasted(self) -> timedelta | None:
        return self.fix.date - self.step.date if self.fix else None


def _finite_size(before: Value, after: Value) -> float:
    return _SIZE_FROM_ZERO if before == 0 and is_number(after) else min(size_of(before, after), _LARGEST_SIZE)


@dataclass(frozen=True, eq=False)
class Event:
    moved: tuple[MovedSeries, ...]  # the one that stands for it first, and then the largest
    # The range that all of its steps share.
    good: Revision
    bad: Revision
    commits: int | None = None  # how many lie in that range, where known
    expected: Expected | None = None
    open_part: "Event | None" = None  # for the fixed series of a range in which others are still open

    @property
    def step(self) -> SeriesChange:
        return self.moved[0].step

    @property
    def state(self) -> EventState:
        return self.moved[0].state

    @property
    def fix(self) -> SeriesChange | None:
        return self.moved[0].fix

    @property
    def affected(self) -> tuple[str, ...] | None:
        return self.moved[0].affected

    @property
    def blamed(self) -> SeriesChange:
        """A step whose culprit is known, if possible of the leading workload. It is proved for that series alone."""
        proved = [each.step for each in self.moved if each.step.culprit] or [self.step]
        own = [step for step in proved if step.series.workload == self.step.series.workload]
        return next((step for step in own if step.commit_search), (own or proved)[0])

    @property
    def culprit(self) -> Revision | None:
        return self.blamed.culprit

    @property
    def command(self) -> str | None:
        return next(filter(None, (each.command for each in self.moved)), None)

    @property
    def is_failure(self) -> bool:
        return isinstance(self.step.after, Failure)

    @property
    def is_confirmed(self) -> bool:
        return any(each.is_confirmed for each in self.moved)

    @property
    def weight(self) -> float:
        """Size and breadth. Series of one benchmark mostly repeat each other, so breadth counts slowly."""
        sizes = [each.finite_size for each in self.moved if each.state is self.state]
        size = _LARGEST_SIZE if self.step.series.is_fault(self.step.after) else max(sizes)
        return size * (1 + math.log10(len(sizes)))


@dataclass(frozen=True)
class ResultsAnalysis:
    timeline: Timeline
    analyses: tuple[SeriesAnalysis, ...]
    events: tuple[Event, ...]  # regressions, largest first, and then failures
    other_changes: tuple[Event, ...]  # neither better nor worse; largest first
    retired: frozenset[Series]
    never_ran: tuple[Series, ...]
    unmatched: tuple[Expected, ...] = ()  # the entries that name no event
    releases: tuple[str, ...] = ()  # oldest first
    # For each series that reaches any release, its value at each; None where that is not known.
    at_releases: Mapping[Series, tuple[Value | None, ...]] = field(default_factory=dict)

    def listed(self, state: EventState, is_failure: bool | None = None) -> list[Event]:
        """Without those that are expected."""
        events = (each for each in self.events if each.state is state and not each.expected)
        return [each for each in events if is_failure in (None, each.is_failure)]
