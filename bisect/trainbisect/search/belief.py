"""What the loop needs from a likelihood, and the way around revisions that cannot be measured."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from trainbisect.search.kalman.filters import Floats
from trainbisect.search.pair_test import Bet, Effects
from trainbisect.search.table import Table
from trainbisect.search.thresholds import MOST_BROKEN, RUNS_PER_FAILURE
from trainbisect.search.types import MetricResult, Positions, Settings, Step
from trainbisect.values.metric import Failure, Value

WORTH_PROVING = 0.8  # the chance of one culprit
_MOST_RETRIED = 8  # up to this many revisions that hide a culprit get a second try, in case they failed by chance


class Likelihood(ABC):
    """How runs depend on the revision. It is a value: the search starts over when another one fits the runs."""

    @abstractmethod
    def belief(self, table: Table, settings: Settings) -> "Belief":
        """About the whole range."""


class Belief(ABC):
    """Where the change between two revisions lies. It is the `Estimate` of those two, and follows its table."""

    def __init__(self, table: Table, settings: Settings, low: int, high: int) -> None:
        self.table, self.settings, self.low, self.high = table, settings, low, high

    @property
    def ends(self) -> Positions:
        return self.low, self.high

    @abstractmethod
    def counts(self, value: Value) -> bool:
        """Whether the value is evidence. Any other marks its revision as broken."""

    # Whether the two ends differ

    @property
    @abstractmethod
    def chance_of_change(self) -> float: ...

    @abstractmethod
    def chance_of(self, effects: Effects) -> float: ...

    @property
    @abstractmethod
    def effects(self) -> Effects:
        """The smallest changes worth finding."""

    @abstractmethod
    def bet(self, pair: Positions, start: int) -> Bet:
        """On the randomised runs of two revisions, from this place in the table on. It follows the table."""

    def why_hopeless(self, runs_left: int) -> str:
        """Empty unless so many further runs could not tell whether the ends differ."""
        return ""

    # Where the change lies

    @abstractmethod
    def next_positions(self, count: int) -> list[int]:
        """Up to so many revisions that tell most about it."""

    @abstractmethod
    def likely_pair(self) -> Positions | None:
        """Two measurable neighbours that are worth a proof."""

    @abstractmethod
    def chance_between(self, pair: Positions) -> float: ...

    @property
    @abstractmethod
    def suspects(self) -> int:
        """How many revisions are still plausible."""

    @property
    def bits_per_run(self) -> float:
        """What one run tells about which side of the change it is on."""
        return 1.0

    @property
    def shows_in_every_run(self) -> bool:
        """Whether a single run of each side would show the change."""
        return False

    @property
    def noise(self) -> float | None:
        """The relative spread of one run, for a noisy value."""
        return None

    def runs_for(self, odds: float) -> int:
        """About how many runs it takes to win these odds, or to narrow down so many suspects."""
        return max(1, math.ceil(math.log2(max(odds, 1)) / self.bits_per_run))

    @property
    def is_spread(self) -> bool:
        """Whether no single step accounts for it."""
        return False

    @property
    def has_a_middle(self) -> bool:
        return bool(self.working(self.low + 1, self.high - 1))

    def halves(self) -> Sequence["Belief"]:
        """The parts of a change that is spread, if they may still hold steps."""
        return ()

    def sides(self, step: Step) -> Sequence["Belief"]:
        """The parts beside a proved step, which may hold further ones."""
        return ()

    # What to report

    @abstractmethod
    def proved(self, pair: Positions, confidence: float) -> Step: ...

    @abstractmethod
    def unproved(self) -> list[Step]:
        """The fewest revisions that are known to hold the change."""

    def slopes(self) -> list[Step]:
        """A change that is spread, as gradual steps."""
        return []

    @abstractmethod
    def result(self, steps: Sequence[Step], stopped: str) -> MetricResult:
        """For the whole range. `stopped` is why the search ended early, if it did."""

    # Revisions that cannot be measured

    def is_broken(self, position: int) -> bool:
        latest = self.table.at(position)[-RUNS_PER_FAILURE:]
        return bool(latest) and not any(map(self.counts, reversed(latest)))

    def working(self, low: int, high: int) -> list[int]:
        return sorted(at for at in self.table.values if low <= at <= high and not self.is_broken(at))

    def broken(self, low: int, high: int) -> list[int]:
        return sorted(at for at in self.table.values if low <= at <= high and self.is_broken(at))

    def probes(self, low: int, high: int, count: int = 1) -> list[int]:
        """What to try between two neighbouring working positions: nothing, once nothing there can be measured."""
        broken, weights = self.broken(low + 1, high - 1), self.table.weights
        stretches = list(pairwise([low, *broken, high]))
        if len(broken) >= MOST_BROKEN:
            stretches = [stretches[0], stretches[-1]]
        if untried := [(start, end) for start, end in stretches if end - start > 1]:
            start, end = max(untried, key=lambda ends: weights[ends[0] : ends[1]].sum())
            return [start + offset for offset in _even_cuts(weights[start:end], count)]
        once = [at for at in broken if len(self.table.at(at)) == 1] if len(broken) <= _MOST_RETRIED else []
        return [at for at in once if _may_be_chance(self.table.at(at)[0])][:count]


def likeliest_of(chances: Floats) -> int:
    """The index of the largest. Among equals, the middle one is the nearest to all."""
    equals = np.flatnonzero(chances >= chances.max() * (1 - 1e-9))
    return int(equals[len(equals) // 2])


def plausible_among(chances: Floats) -> int:
    return max(1, int(np.count_nonzero(chances >= chances.max() / 100)))


def _even_cuts(weights: Floats, count: int) -> list[int]:
    """Different offsets that cut the weights into parts that are as equal as can be."""
    below, cuts = np.cumsum(weights)[:-1] / weights.sum(), []
    count = min(count, len(below))
    for part in range(1, count + 1):
        cuts.append(int(np.abs(below - part / (count + 1)).argmin()))
        below[cuts[-1]] = np.inf
    return [cut + 1 for cut in cuts]


def _may_be_chance(value: Value) -> bool:
    return not isinstance(value, Failure) or value.is_evidence
