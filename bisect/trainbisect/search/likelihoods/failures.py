"""A failure that strikes only some runs. What changes is how often it does."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trainbisect.search.belief import WORTH_PROVING, Belief, Likelihood, likeliest_of, plausible_among
from trainbisect.search.conclusion import conclude
from trainbisect.search.kalman.filters import Floats
from trainbisect.search.pair_test import Bet, Effects
from trainbisect.search.table import Table
from trainbisect.search.thresholds import FAILURE_RATE_RULED_OUT, MOST_BROKEN, RUNS_PER_FAILURE
from trainbisect.search.types import MetricResult, Positions, Settings, Step
from trainbisect.values.metric import FINITE, Failure, Value, finite, kind_of
from trainbisect.values.records.search import FailureCounts

# The shares of failing runs that a side may have. Most revisions all but never fail.
_RATES = np.array([0.002, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 0.998])
_RATE_PRIOR = np.array([0.3, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1])
_LOG_CHANCES = np.log(np.stack([1 - _RATES, _RATES]))
_LONGEST_LOOK = 80  # runs of one end


@dataclass(frozen=True)
class Failures(Likelihood):
    kind: str  # an error, or a value that is not finite, as `kind_of` names it

    def belief(self, table: Table, settings: Settings) -> "FailureBelief":
        return FailureBelief(table, settings, self.kind)


class FailureBelief(Belief):
    def __init__(self, table: Table, settings: Settings, kind: str) -> None:
        super().__init__(table, settings, *table.ends)
        self._kind = kind
        self.failure = next(each.value for each in table.readings if kind_of(each.value) == kind)
        self._counts = np.zeros((table.length + 1, 2))  # at each position, the runs that worked and those that failed
        self._seen, self._posterior = 0, (1.0, table.weights)

    def counts(self, value: Value) -> bool:
        return kind_of(value) in (FINITE, self._kind)

    def counts_at(self, position: int) -> FailureCounts:
        """Runs that failed in another way say nothing about this one."""
        values = self.table.at(position)
        failed = sum(kind_of(value) == self._kind for value in values)
        return FailureCounts(failed, failed + len(finite(values)))

    @property
    def chance_of_change(self) -> float:
        odds = self._updated()[0]
        return odds / (1 + odds)

    def chance_of(self, effects: Effects) -> float:
        """The effects are differences of two rates. A failure that only one end has shown is never ruled out."""
        good, bad = map(self.counts_at, self.ends)
        if min(good.runs, bad.runs) < RUNS_PER_FAILURE or not (good.failed and bad.failed):
            return 1.0
        gap = max(math.copysign(1, effect) * (bad.rate - good.rate) for effect in effects)
        counts = (np.array([end.runs - end.failed, end.failed], float) for end in (good, bad))
        if gap > 0 and (_log_odds_of_two_rates(*counts) >= 0 or self.chance_of_change >= 0.5):
            return 1.0
        # With one more run of each kind, so that few failures do not look certain (Agresti and Caffo).
        variance = sum((end.failed + 1) * (end.runs - end.failed + 1) / (end.runs + 2) ** 3 for end in (good, bad))
        return 1 - statistics.NormalDist(gap, variance**0.5).cdf(min(map(abs, effects)))

    @property
    def effects(self) -> Effects:
        return FAILURE_RATE_RULED_OUT, -FAILURE_RATE_RULED_OUT

    def bet(self, pair: Positions, start: int) -> Bet:
        return _FailureBet(self, pair, start)

    def why_hopeless(self, runs_left: int) -> str:
        ends = [self.counts_at(end) for end in self.ends]
        if all(end.runs >= RUNS_PER_FAILURE * max(1, end.failed) for end in ends) and not all(e.failed for e in ends):
            return "a failure is too rare to follow"
        return "how often runs fail could not be settled" if max(end.runs for end in ends) >= _LONGEST_LOOK else ""

    def next_positions(self, count: int) -> list[int]:
        usable, chances = self._between_usable()
        if self.table.length + 1 - len(usable) > MOST_BROKEN:
            return []
        below = np.concatenate([[0.0], np.cumsum(chances)])
        return [usable[np.abs(below - part / (count + 1)).argmin()] for part in range(1, count + 1)]

    def likely_pair(self) -> Positions | None:
        usable, chances = self._between_usable()
        best = int(chances.argmax())
        return (usable[best], usable[best + 1]) if chances[best] >= WORTH_PROVING else None

    def chance_between(self, pair: Positions) -> float:
        return float(self._updated()[1][pair[0] : pair[1]].sum())

    @property
    def suspects(self) -> int:
        return plausible_among(self._updated()[1])

    @property
    def bits_per_run(self) -> float:
        return 0.3  # when half of the runs fail on one side

    def proved(self, pair: Positions, confidence: float) -> Step:
        before, after = map(self.counts_at, pair)
        rises = after.rate > before.rate
        numbers = finite(self.table.at(pair[not rises])) or finite(each.value for each in self.table.readings)
        usual = statistics.median(numbers)
        values: tuple[Value, Value] = (usual, self.failure) if rises else (self.failure, usual)
        return Step(tuple(range(pair[0] + 1, pair[1] + 1)), *values, confidence, True, failures=(before, after))

    def unproved(self) -> list[Step]:
        confidence, culprits = self.settings.confidence, self._updated()[1]
        first, last = np.searchsorted(np.cumsum(culprits), [(1 - confidence) / 2, (1 + confidence) / 2])
        suspects = tuple(range(first + 1, min(last + 1, self.table.length) + 1))
        step = self.proved(self.ends, confidence * self.chance_of_change)
        return [replace(step, suspects=suspects, settled=False, likeliest=1 + likeliest_of(culprits))]

    def result(self, steps: Sequence[Step], stopped: str) -> MetricResult:
        good, bad = map(self.counts_at, self.ends)
        what = self.failure.signature if isinstance(self.failure, Failure) else f"a value of {self.failure}"
        seen = f"{good} runs of the good end failed, and {bad} of the bad end ({what})"
        result = conclude(steps, stopped and f"{stopped}; {seen}")
        return result if steps or stopped else replace(result, notes=(seen,))

    def _updated(self) -> tuple[float, Floats]:
        """The odds that the rate changes, and the chance that each position after 0 is the first with the new one."""
        if new := self.table.readings[self._seen :]:
            self._seen += len(new)
            for reading in new:
                self._counts[reading.position, int(kind_of(reading.value) == self._kind)] += self.counts(reading.value)
            before = np.cumsum(self._counts, axis=0)
            scores = _log_odds_of_two_rates(before[:-1], before[-1] - before[:-1])
            chances = np.exp(scores - scores.max()) * self.table.weights
            self._posterior = float(chances.sum() * np.exp(min(scores.max(), 700))), chances / chances.sum()
        return self._posterior

    def _between_usable(self) -> tuple[list[int], Floats]:
        """The positions that are not broken, and the chance of the change between each and the next."""
        usable = np.delete(np.arange(self.high + 1), self.broken(1, self.high - 1))
        return usable.tolist(), np.add.reduceat(self._updated()[1], usable[:-1])


@dataclass(frozen=True)
class _FailureBet:
    """Bets by how often each side has failed so far. Runs beyond either revision help to place the bets."""

    belief: FailureBelief
    pair: Positions
    start: int

    @property
    def odds_of_change(self) -> float:
        (low, high), odds = self.pair, 1.0
        # For each side, its runs that worked and that failed. Half a run of each keeps a bet from being all or nothing.
        counts = [[0.5, 0.5], [0.5, 0.5]]
        for index, reading in enumerate(self.belief.table.readings):
            if low < reading.position < high or not self.belief.counts(reading.value):
                continue
            side, failed = reading.position >= high, kind_of(reading.value) != FINITE
            if index >= self.start and reading.randomised_between == self.pair:
                chances = [each[failed] / sum(each) for each in counts]
                odds *= 2 * chances[side] / sum(chances)
            counts[side][failed] += 1
        return odds

    def odds_against(self, effects: Effects) -> float:
        """That two rates are alike is not proved: it rests on the estimate."""
        return math.inf


def _log_odds_of_two_rates(before: Floats, after: Floats) -> Floats:
    """Against one rate for both. The last axis holds the runs that worked, and those that failed."""
    first, second, both = (
        np.logaddexp.reduce(counts @ _LOG_CHANCES + np.log(_RATE_PRIOR), axis=-1)
        for counts in (before, after, before + after)
    )
    odds: Floats = first + second - both
    return odds
