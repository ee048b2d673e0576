"""Finds where a failure that strikes only some runs became more frequent, or less."""

import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trainbisect.search.conclusion import conclude
from trainbisect.search.drawn.failures import odds_of_failing_apart
from trainbisect.search.drawn.odds import confidence_of
from trainbisect.search.noisy.kalman import Floats
from trainbisect.search.runs import Runs, SearchStopped
from trainbisect.search.types import MetricResult, Step
from trainbisect.values.metric import FINITE, Failure, Value, finite, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import FailureCounts, Verdict

# The shares of failing runs that a side may have. Most revisions all but never fail.
_RATES = np.array([0.002, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 0.998])
_RATE_PRIOR = np.array([0.3, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1])
_LOG_CHANCES = np.log(np.stack([1 - _RATES, _RATES]))
# These decide only where runs are spent.
_WORTH_NARROWING = 20.0  # the odds of a change
_WORTH_CONFIRMING = 0.8  # the chance of one culprit
# A failure is too rare to follow once its end has had this many runs for each time that it struck.
_RUNS_PER_FAILURE = 12
_LONGEST_LOOK = 80  # runs of one end
# Where both ends fail, "no change" rules out this difference of their rates. A gate's runs suffice for no less.
_RULED_OUT = 0.4
_MOST_BROKEN = 24
_BITS_PER_RUN = 0.3  # what a run tells when half of them fail on one side


class FailureRateSearch:
    def __init__(self, runs: Runs, confidence: float, failure: Value) -> None:
        """`failure` is an error or a value that is not finite, which a revision has given at times."""
        self._runs, self._confidence, self._failure, self._kind = runs, confidence, failure, kind_of(failure)
        runs.counts = lambda value: kind_of(value) in (FINITE, self._kind)

    def run(self) -> MetricResult:
        with suppress(SearchStopped):
            while (result := self._advance()) is None:
                pass
            return result
        return self._unproved()

    def _advance(self) -> MetricResult | None:
        """Conclude, or make one more run."""
        runs = self._runs
        odds, culprits = self._belief()
        if odds < _WORTH_NARROWING:
            return self._look_at_the_ends()
        broken = runs.broken(1, runs.length - 1)
        if len(broken) > _MOST_BROKEN:
            raise runs.stop("too many revisions cannot be measured")
        usable = np.setdiff1d(np.arange(runs.length + 1), broken)
        chances = np.add.reduceat(culprits, usable[:-1])
        best = int(chances.argmax())
        parent, suspect = int(usable[best]), int(usable[best + 1])
        suspects = int(np.count_nonzero(culprits >= culprits.max() / 100))
        runs_left = round((suspects.bit_length() + 6) / _BITS_PER_RUN)
        if chances[best] >= _WORTH_CONFIRMING:
            won = odds_of_failing_apart(runs.readings, parent, suspect, self._kind)
            confidence = confidence_of(won, runs.bets_before(parent, suspect))
            if confidence < self._confidence:
                runs.draw(parent, suspect, Progress(Phase.CONFIRMING, suspects, runs_left))
                return None
            if chances[best] >= self._confidence:
                runs.confirmed.add((parent, suspect))
                return conclude([self._step(parent, suspect, min(confidence, float(chances[best])), settled=True)], "")
        halfway = np.abs(np.concatenate([[0.0], np.cumsum(chances)]) - 0.5).argmin()
        runs.take(int(usable[halfway]), Progress(Phase.NARROWING, suspects, runs_left))
        return None

    def _look_at_the_ends(self) -> MetricResult | None:
        runs = self._runs
        verdict = verdict_on_ends(self._counts(0), self._counts(runs.length), self._confidence)
        if verdict is Verdict.NO_CHANGE:
            return MetricResult(verdict, notes=(self._seen(),))
        if verdict or runs.is_broken(0) or runs.is_broken(runs.length):
            return self._unproved()
        runs.draw(0, runs.length, Progress(Phase.COMPARING_ENDS, runs.length, 2 * _RUNS_PER_FAILURE))
        return None

    def _belief(self) -> tuple[float, Floats]:
        """The odds that the rate changes, and the chance that each position after 0 is the first with the new one."""
        runs = self._runs
        counts = np.zeros((runs.length + 1, 2))
        for reading in runs.readings:
            counts[reading.position, int(kind_of(reading.value) == self._kind)] += runs.counts(reading.value)
        before = np.cumsum(counts, axis=0)
        scores = _log_odds_of_two_rates(before[:-1], before[-1] - before[:-1])
        chances = np.exp(scores - scores.max()) * runs.weights
        return float(chances.sum() * np.exp(min(scores.max(), 700))), chances / chances.sum()

    def _unproved(self) -> MetricResult:
        odds, culprits = self._belief()
        reason = "; ".join(filter(None, [self._runs.stopped, self._seen()]))
        if odds < _WORTH_NARROWING:
            return MetricResult(Verdict.INCONCLUSIVE, reason=reason)
        tail = (1 - self._confidence) / 2
        first, last = np.searchsorted(np.cumsum(culprits), [tail, 1 - tail])
        step = self._step(0, self._runs.length, self._confidence * odds / (1 + odds), settled=False)
        suspects = tuple(range(first + 1, min(last + 1, self._runs.length) + 1))
        return MetricResult(Verdict.INCONCLUSIVE, (replace(step, suspects=suspects),), reason=reason)

    def _step(self, low: int, high: int, confidence: float, settled: bool) -> Step:
        before, after = self._counts(low), self._counts(high)
        rises = after.rate > before.rate
        numbers = finite(self._runs.all_at(low if rises else high)) or finite(r.value for r in self._runs.readings)
        usual = statistics.median(numbers)
        values: tuple[Value, Value] = (usual, self._failure) if rises else (self._failure, usual)
        return Step(tuple(range(low + 1, high + 1)), *values, confidence, settled, failures=(before, after))

    def _counts(self, position: int) -> FailureCounts:
        return failure_counts(self._runs.all_at(position), self._kind)

    def _seen(self) -> str:
        what = self._failure.signature if isinstance(self._failure, Failure) else f"a value of {self._failure}"
        good, bad = (self._counts(end) for end in (0, self._runs.length))
        return f"{good} runs of the good end failed, and {bad} of the bad end ({what})"


def failure_counts(values: Sequence[Value], kind: str) -> FailureCounts:
    """Runs that failed in another way say nothing about this one."""
    failed = sum(kind_of(value) == kind for value in values)
    return FailureCounts(failed, failed + len(finite(values)))


def verdict_on_ends(
    good: FailureCounts, bad: FailureCounts, confidence: float, rise_only: bool = False
) -> Verdict | None:
    """Whether two revisions fail alike, or cannot be told apart. None while more runs are worth making."""
    if min(good.runs, bad.runs) < _RUNS_PER_FAILURE:
        return None
    if good.failed and bad.failed:
        gap = bad.rate - good.rate if rise_only else abs(bad.rate - good.rate)
        # With one more run of each kind, so that few failures do not look certain (Agresti and Caffo).
        variance = sum((end.failed + 1) * (end.runs - end.failed + 1) / (end.runs + 2) ** 3 for end in (good, bad))
        counts = (np.array([end.runs - end.failed, end.failed], float) for end in (good, bad))
        looks_alike = gap <= 0 or _log_odds_of_two_rates(*counts) < 0
        if looks_alike and statistics.NormalDist(gap, variance**0.5).cdf(_RULED_OUT) >= confidence:
            return Verdict.NO_CHANGE
    elif all(end.runs >= _RUNS_PER_FAILURE * end.failed for end in (good, bad)):
        return Verdict.INCONCLUSIVE
    return Verdict.INCONCLUSIVE if max(good.runs, bad.runs) >= _LONGEST_LOOK else None


def _log_odds_of_two_rates(before: Floats, after: Floats) -> Floats:
    """Against one rate for both. The last axis holds the runs that worked, and those that failed."""
    first, second, both = (
        np.logaddexp.reduce(counts @ _LOG_CHANCES + np.log(_RATE_PRIOR), axis=-1)
        for counts in (before, after, before + after)
    )
    odds: Floats = first + second - both
    return odds
