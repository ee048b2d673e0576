"""Runs a culprit with some hunks undone, and judges whether the value from before it is back."""

import statistics
from dataclasses import dataclass

from trainbisect.blame.bisector import Bisector
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.search.classification import Classification, classify
from trainbisect.search.equality import same
from trainbisect.values.budget import OUT_OF_RUNS
from trainbisect.values.metric import Failure, Metric, Value, finite, kind_of
from trainbisect.values.records.search import Change, Verdict
from trainbisect.values.revision import Revision

# An exact value is back when it is this near, as a share both of itself and of the step. A release changes
# much besides, and what only moves the last digits is not what was asked about.
_NEAR = 0.01
# Where the step is from a number to NaN or an error, it has no size to go by.
_NEAR_BY_KIND = 0.05
# A noisy value is back when a remainder of this share of the step is ruled out. Less takes too many runs.
_REMAINDER = 1 / 3
# A step is large from this many times the spread of one run. A reversal that takes this much of it back is proved.
_LARGE_STEP, _MOST_OF_IT = 5, 0.8
_OUT_OF_HUNK_RUNS = "the limit on runs for narrowing (--max-hunk-runs) was reached"


class NotProved(Exception):
    """No set of hunks can be shown to restore the value. The message tells the user why."""


@dataclass(frozen=True)
class Trials:
    bisector: Bisector
    metric: Metric
    change: Change
    pair: Pair  # the culprit's parent, and the culprit
    noise: float | None  # the relative spread of one run: 0 where the metric repeats, and None where it is unknown
    # For a noisy number, the share of the step that a trial must win back to count while narrowing.
    demand: float = 0.5

    @property
    def by_statistics(self) -> bool:
        return self.noise != 0 and len(finite(self.change.values)) == 2

    def restores(self, revision: Revision) -> bool | Failure:
        """A quick judgement, to narrow the hunks down. A failure that neither side has says nothing about the value."""
        runs = self.bisector.experiment.measurements
        known = (each for each in runs if each.revision == revision.id and not each.warm)
        earlier = next((each for each in known if each.environment == self.pair.after.choice.environment.key), None)
        value = earlier.value(self.metric.name) if earlier else self._measure(revision)
        if isinstance(value, Failure) and kind_of(value) not in map(kind_of, self.change.values):
            return value
        return self._looks_good(revision, value) if self.by_statistics else self._is_back(value)

    def proof(self, revision: Revision) -> Value | None:
        """The revision's value, if it differs from the culprit by the same test that the parent did."""
        result = self.bisector.compare(Pair(self._side(revision), self.pair.after), self.metric)
        if result.verdict is not Verdict.FOUND:
            self._check_budget()
            return None
        value, after = result.steps[0].before, result.steps[0].after
        if not self.by_statistics:
            return value if self._is_back(value) else None
        taken_back = self._along(value, after)
        is_most = taken_back >= _MOST_OF_IT and self._is_large
        return value if is_most or (taken_back > 0 and self._nothing_remains(revision)) else None

    @property
    def _is_large(self) -> bool:
        good, bad = finite(self.change.values)
        return self.noise is not None and abs(bad - good) >= _LARGE_STEP * self.noise * min(abs(good), abs(bad))

    def _side(self, revision: Revision) -> Side:
        return Side(revision, self.pair.after.choice)

    def _is_back(self, value: Value) -> bool:
        before = self.change.before
        if len(numbers := finite([before, value, self.change.after])) == 3:
            near = abs(numbers[1] - numbers[0]) <= _NEAR * abs(numbers[2] - numbers[0])
            return same(before, value) or (near and same(before, value, _NEAR))
        return kind_of(value) == kind_of(before) and (self.noise != 0 or same(before, value, _NEAR_BY_KIND))

    def _looks_good(self, revision: Revision, first: Value) -> bool:
        good, bad = finite(self.change.values)
        limit = bad + self.demand * (good - bad)
        mirrored = 2 * limit - good if self.demand != 0.5 else bad
        values: list[float] = []
        while True:
            if not (numbers := finite([self._measure(revision) if values else first])):
                return False
            # A step that dwarfs the noise shows in one run. Otherwise the machine's drift is taken out, by a run of
            # the culprit beside each one.
            if values or classify(numbers, good, mirrored) is Classification.UNSURE:
                beside = next(iter(finite([self._measure(self.pair.after.revision)])), bad)
                numbers = [numbers[0] * bad / beside if min(bad, beside, good) > 0 else numbers[0] + bad - beside]
            values += numbers
            classification = classify(values, good, mirrored)
            if classification is Classification.NEITHER:
                return (statistics.median(values) - limit) * (good - bad) > 0
            if classification is not Classification.UNSURE:
                return classification is Classification.GOOD

    def _nothing_remains(self, revision: Revision) -> bool:
        good, bad = finite(self.change.values)
        # As a share of the good value, which is what the comparison goes by. It takes none of 100% or more.
        remainder = min(_REMAINDER * abs(bad - good) / (abs(good) or abs(bad)), 0.9)
        pair = Pair(self.pair.before, self._side(revision))
        result = self.bisector.with_min_effect(remainder).compare(pair, self.metric)
        if result.verdict is Verdict.INCONCLUSIVE:
            self._check_budget()
            return False
        return all(self._along(step.before, step.after) < _REMAINDER for step in result.steps)

    def _along(self, start: Value, end: Value) -> float:
        """A move, as a share of the culprit's step."""
        numbers = finite([start, end, self.change.before, self.change.after])
        return (numbers[1] - numbers[0]) / (numbers[3] - numbers[2]) if len(numbers) == 4 else float("nan")

    def _measure(self, revision: Revision) -> Value:
        self._check_budget()
        return self.bisector.experiment.measure(revision, self.pair.after.choice).value(self.metric.name)

    def _check_budget(self) -> None:
        budget = self.bisector.experiment.budget
        if not budget.left_of(self.bisector.allowance):
            raise NotProved(_OUT_OF_HUNK_RUNS if budget.left else OUT_OF_RUNS)
