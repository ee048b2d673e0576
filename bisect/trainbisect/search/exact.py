"""Bisect what repeats exactly: a deterministic number, or whether a run gives a number at all."""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from trainbisect.search.conclusion import conclude, joined_slopes
from trainbisect.search.equality import repeats_needed, same
from trainbisect.search.runs import STOPPED_WORKING, Runs, SearchStopped
from trainbisect.search.types import DEFAULT_MIN_EFFECT, MetricResult, Settings, Step
from trainbisect.values.metric import FINITE, Value, finite, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict

# With more changes than this in sight the metric moves all the time. Each level stretch allows two more.
_MOST_STEPS = 8
_MOST_STEPS_EVER = 24  # each costs up to ten runs
_STANDS_OUT = 0.2  # of all movement: a change this large is followed even in a metric that moves all the time


class DoesNotRepeat(Exception):
    """One revision gave two different numbers, so the metric is noisy after all."""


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
            while not (flake := self._flake()) and (move := self._next_move()):
                self._runs.take(*move)
            if flake:
                # It may have misled any halving, so nobody is blamed and nobody is cleared.
                return MetricResult(Verdict.INCONCLUSIVE, reason=flake)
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

    def _next_move(self) -> tuple[int, Progress] | None:
        if self._runs.is_broken(0) or self._runs.is_broken(self._runs.length):
            raise self._runs.stop(STOPPED_WORKING)
        steps, slopes = self._changes()
        suspects = sum(span.high - span.low for span in steps)
        runs_left = sum((span.high - span.low - 1).bit_length() + 2 for span in steps)
        for span in sorted(steps, key=lambda span: -span.size):
            if (position := self._runs.probe(span.low, span.high)) is not None:
                return position, Progress(Phase.NARROWING, suspects, runs_left)
        if missing := [position for span in steps for position in self._unconfirmed(span)]:
            position = min(missing, key=lambda at: len(self._runs.all_at(at)))
            return position, Progress(Phase.CONFIRMING, suspects, len(missing))
        # Noise that happened to repeat at the ends looks just like a value that changes at every revision.
        if slopes and (missing := self._unconfirmed(min(slopes, key=lambda span: span.size))):
            return missing[0], Progress(Phase.CHECKING_REPEATS, max(1, suspects), len(missing))
        return None

    def _flake(self) -> str:
        """Why the results cannot be trusted, if a revision gave two kinds of them."""
        for position in self._runs.working(0, self._runs.length):
            values = self._runs.counted_at(position)
            if len({kind_of(value) for value in values}) > 1:
                kinds = " and ".join(sorted({"a number" if kind_of(v) == FINITE else kind_of(v) for v in values}))
                return f"the result comes and goes: one revision gave both {kinds}"
            if not self._by_kind and not all(same(values[0], value) for value in values):
                raise DoesNotRepeat
        return ""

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

    def _unconfirmed(self, span: _Span) -> list[int]:
        needed = repeats_needed(span.before, span.after, self._settings.noisy)
        return [at for at in (span.high, span.low) for _ in range(needed - len(self._runs.counted_at(at)))]

    def _step(self, span: _Span) -> Step:
        settled = self._runs.probe(span.low, span.high) is None and not self._unconfirmed(span)
        return Step(tuple(range(span.low + 1, span.high + 1)), span.before, span.after, 1.0, settled)

    def _slope(self, span: _Span) -> Step:
        return Step(tuple(range(span.low + 1, span.high + 1)), span.before, span.after, 1.0, False, gradual=True)

    def _share(self, step: Step) -> float | None:
        values = finite([step.before, step.after, self._value(0), self._value(self._runs.length)])
        if len(values) < 4 or same(values[2], values[3]):
            return None
        return (values[1] - values[0]) / (values[3] - values[2])
