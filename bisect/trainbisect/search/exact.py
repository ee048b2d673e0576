"""Bisect what repeats exactly: a deterministic number, or whether a run gives a number at all."""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from trainbisect.search.conclusion import conclude, joined_slopes
from trainbisect.search.drawn.odds import confidence_of, odds_needed
from trainbisect.search.drawn.repeats import odds_of_repeats
from trainbisect.search.equality import same
from trainbisect.search.runs import STOPPED_WORKING, Runs, SearchStopped
from trainbisect.search.types import DEFAULT_MIN_EFFECT, MetricResult, Settings, Step
from trainbisect.values.metric import FINITE, Value, finite, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict

# With more changes than this in sight the metric moves all the time. Each level stretch allows two more.
_MOST_STEPS = 8
_MOST_STEPS_EVER = 24  # each costs up to twenty runs
_STANDS_OUT = 0.2  # of all movement: a change this large is followed even in a metric that moves all the time


class DoesNotRepeat(Exception):
    """One revision gave two different numbers, so the metric is noisy after all."""


class ComesAndGoes(Exception):
    """One revision gave two kinds of result, such as a number and a crash. That may have misled any halving."""


@dataclass(frozen=True)
class _Span:
    """Two measured revisions with no working one measured between them."""

    low: int
    high: int
    before: Value
    after: Value

    @property
    def size(self) -> float:
        pair = finite([self.before, self.after])
        return abs(pair[1] - pair[0]) if len(pair) == 2 else math.inf


class ExactSearch:
    def __init__(self, runs: Runs, settings: Settings, *, by_kind: bool) -> None:
        """With `by_kind`, all finite numbers count as the same, so noise does not matter."""
        self._runs, self._settings, self._by_kind = runs, settings, by_kind
        self._min_effect = settings.min_effect or 0.0

    def run(self) -> MetricResult:
        with suppress(SearchStopped):
            self._require_repeats()
            while self._measure_next():
                self._require_repeats()
        steps, slopes = self._changes()
        notes: tuple[str, ...] = ()
        start = finite([self._value(0)])
        if steps and slopes and start and sum(span.size for span in slopes) < DEFAULT_MIN_EFFECT * abs(start[0]):
            slopes, notes = [], (f"many other revisions move it a little, by under {DEFAULT_MIN_EFFECT:.0%} in all",)
        found = [self._step(span) for span in steps] + [self._slope(span) for span in slopes]
        found = joined_slopes(sorted(found, key=lambda step: step.suspects[0]))
        result = conclude([replace(step, share=self._share(step)) for step in found], self._runs.stopped)
        ruled_out = self._min_effect if result.verdict is Verdict.NO_CHANGE else None
        return replace(result, ruled_out=ruled_out, noise=None if self._by_kind else 0.0, notes=notes)

    def _measure_next(self) -> bool:
        """Returns whether there was anything left to measure."""
        runs = self._runs
        if runs.is_broken(0) or runs.is_broken(runs.length):
            raise runs.stop(STOPPED_WORKING)
        steps, slopes = self._changes()
        suspects = sum(span.high - span.low for span in steps)
        draws = math.ceil(math.log2(odds_needed(self._settings.confidence)))
        runs_left = sum((span.high - span.low - 1).bit_length() + draws for span in steps)
        for span in sorted(steps, key=lambda span: -span.size):
            if (position := runs.probe(span.low, span.high)) is not None:
                runs.take(position, Progress(Phase.NARROWING, suspects, runs_left))
                return True
        phase, spans = Phase.CONFIRMING, steps
        if slopes:  # noise that happened to repeat at the ends looks just like a value that changes at every revision
            spans = [*steps, min(slopes, key=lambda span: span.size)]
        elif not steps and self._settings.noisy is not False:  # the ends may have agreed by chance
            phase, spans = Phase.COMPARING_ENDS, [self._span(0, runs.length)]
        for index, span in enumerate(spans):
            if self._confidence(span) < self._settings.confidence:
                runs_left = sum(max(1, draws - len(runs.drawn(each.low, each.high))) for each in spans[index:])
                phase = Phase.CHECKING_REPEATS if span in slopes else phase
                runs.draw(span.low, span.high, Progress(phase, max(1, suspects), runs_left))
                return True
            runs.confirmed.add((span.low, span.high))
        return False

    def _require_repeats(self) -> None:
        for position in self._runs.working(0, self._runs.length):
            values = self._runs.counted_at(position)
            if len({kind_of(value) for value in values}) > 1:
                raise ComesAndGoes
            if not self._by_kind and not all(same(values[0], value) for value in values):
                raise DoesNotRepeat

    def _changes(self) -> tuple[list[_Span], list[_Span]]:
        """The spans that hold a step to pin down, and those that are part of a slope."""
        length = self._runs.length
        positions = sorted({0, length, *self._runs.working(0, length)})
        spans = [self._span(low, high) for low, high in pairwise(positions)]
        changed = [span for span in spans if self._differs(span)]
        if not changed:
            whole = self._span(0, length)
            return [], [whole] if self._differs(whole) else []
        level = sum(same(span.before, span.after) for span in spans)
        if len(changed) <= min(_MOST_STEPS + 2 * level, _MOST_STEPS_EVER):
            return changed, []
        large = _STANDS_OUT * sum(span.size for span in changed if span.size < math.inf)
        return [span for span in changed if span.size >= large], [span for span in changed if span.size < large]

    def _span(self, low: int, high: int) -> _Span:
        return _Span(low, high, self._value(low), self._value(high))

    def _differs(self, span: _Span) -> bool:
        if self._by_kind:
            return kind_of(span.before) != kind_of(span.after)
        return not same(span.before, span.after, self._min_effect)

    def _value(self, position: int) -> Value:
        values = self._runs.counted_at(position)
        return statistics.median(finite(values)) if self._by_kind and kind_of(values[0]) == FINITE else values[0]

    def _confidence(self, span: _Span) -> float:
        drawn = [each for each in self._runs.drawn(span.low, span.high) if self._runs.counts(each.value)]
        return confidence_of(odds_of_repeats(drawn), self._runs.bets_before(span.low, span.high))

    def _step(self, span: _Span) -> Step:
        confidence = self._confidence(span)
        settled = self._runs.probe(span.low, span.high) is None and confidence >= self._settings.confidence
        confidence = confidence if settled else max(confidence, 0.5)  # even odds, until drawn runs say more
        return Step(tuple(range(span.low + 1, span.high + 1)), span.before, span.after, confidence, settled)

    def _slope(self, span: _Span) -> Step:
        suspects = tuple(range(span.low + 1, span.high + 1))
        return Step(suspects, span.before, span.after, self._settings.confidence, settled=False, gradual=True)

    def _share(self, step: Step) -> float | None:
        values = finite([step.before, step.after, self._value(0), self._value(self._runs.length)])
        if len(values) < 4 or same(values[2], values[3]):
            return None
        return (values[1] - values[0]) / (values[3] - values[2])
