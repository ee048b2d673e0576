"""Runs a culprit with some hunks undone, and judges whether the value from before it is back."""

from dataclasses import dataclass, replace

from trainbisect.blame.bisector import Bisector
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.search.equality import same
from trainbisect.search.glance import first_value, glance
from trainbisect.search.thresholds import (
    CLEAR_OF_NOISE,
    MOST_RUNS_OF_A_GLANCE,
    NOISY_REMAINDER,
    RESTORED_FROM_FAILURE_WITHIN,
    RESTORED_SHARE_OF_A_CLEAR_STEP,
    RESTORED_WITHIN,
)
from trainbisect.values.change import relative_change
from trainbisect.values.metric import Failure, Metric, Value, finite, is_number, kind_of
from trainbisect.values.progress import Phase
from trainbisect.values.records.search import Change, Verdict
from trainbisect.values.revision import Revision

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
        culprit, metric = self.pair.after, replace(self.metric, noisy=self.noise != 0)
        runs = self.bisector.runs_of(culprit.revision, revision, metric, [culprit.choice] * 2)
        if (value := first_value(runs, 1, Phase.NARROWING_TO_HUNKS)) is None:
            raise self._out_of_runs
        if isinstance(value, Failure) and kind_of(value) not in map(kind_of, self.change.values):
            return value
        if not (self.by_statistics and is_number(value)):
            return self._is_back(value)
        effect = self.demand * relative_change(self.change.after, self.change.before)
        seen = glance(runs, (0, 1), (effect,), MOST_RUNS_OF_A_GLANCE, self.noise, phase=Phase.NARROWING_TO_HUNKS)
        if runs.stopped:
            raise self._out_of_runs
        return seen.is_likely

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
        is_most = taken_back >= RESTORED_SHARE_OF_A_CLEAR_STEP and self._is_large
        return value if is_most or (taken_back > 0 and self._nothing_remains(revision)) else None

    @property
    def _is_large(self) -> bool:
        good, bad = finite(self.change.values)
        return self.noise is not None and abs(bad - good) >= CLEAR_OF_NOISE * self.noise * min(abs(good), abs(bad))

    def _side(self, revision: Revision) -> Side:
        return Side(revision, self.pair.after.choice)

    def _is_back(self, value: Value) -> bool:
        before = self.change.before
        if len(numbers := finite([before, value, self.change.after])) == 3:
            near = abs(numbers[1] - numbers[0]) <= RESTORED_WITHIN * abs(numbers[2] - numbers[0])
            return same(before, value) or (near and same(before, value, RESTORED_WITHIN))
        return kind_of(value) == kind_of(before) and (
            self.noise != 0 or same(before, value, RESTORED_FROM_FAILURE_WITHIN)
        )

    def _nothing_remains(self, revision: Revision) -> bool:
        good, bad = finite(self.change.values)
        # As a share of the good value, which is what the comparison goes by. It takes none of 100% or more.
        remainder = min(NOISY_REMAINDER * abs(bad - good) / (abs(good) or abs(bad)), 0.9)
        pair = Pair(self.pair.before, self._side(revision))
        result = self.bisector.with_min_effect(remainder).compare(pair, self.metric)
        if result.verdict is Verdict.INCONCLUSIVE:
            self._check_budget()
            return False
        return all(self._along(step.before, step.after) < NOISY_REMAINDER for step in result.steps)

    def _along(self, start: Value, end: Value) -> float:
        """A move, as a share of the culprit's step."""
        numbers = finite([start, end, self.change.before, self.change.after])
        return (numbers[1] - numbers[0]) / (numbers[3] - numbers[2]) if len(numbers) == 4 else float("nan")

    def _check_budget(self) -> None:
        if not self.bisector.experiment.budget.left_of(self.bisector.allowance):
            raise self._out_of_runs

    @property
    def _out_of_runs(self) -> NotProved:
        budget = self.bisector.experiment.budget
        return NotProved(_OUT_OF_HUNK_RUNS if budget.left else budget.why_no_more)
