"""What repeats exactly: a deterministic number, or whether a run gives a number at all. It is bisected."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from trainbisect.search.belief import Belief, Likelihood, likeliest_of
from trainbisect.search.conclusion import conclude
from trainbisect.search.equality import same
from trainbisect.search.pair_test import Bet, Effects
from trainbisect.search.table import Table
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, MOST_BROKEN, MOST_STEPS, MOST_STEPS_EVER, STANDS_OUT
from trainbisect.search.types import MetricResult, Positions, Reading, Settings, Step
from trainbisect.values.change import sign_of
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import FINITE, Failure, Value, finite, kind_of
from trainbisect.values.records.search import Verdict

_MOST_DOUBLINGS = 1000  # a float holds no more
_MOST_REPEATS = 5  # before the proof: a value that varies in half of its runs passes them all once in 32 searches


@dataclass(frozen=True)
class Exact(Likelihood):
    kinds: frozenset[str]  # those of the values that count, as `kind_of` names them
    by_kind: bool  # all finite numbers count as the same, so noise does not matter

    def belief(self, table: Table, settings: Settings) -> Belief:
        return ExactBelief(table, settings, *table.ends, self)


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

    @property
    def is_between_errors(self) -> bool:
        return isinstance(self.before, Failure) and isinstance(self.after, Failure)

    def step(self, confidence: float, settled: bool) -> Step:
        return Step(tuple(range(self.low + 1, self.high + 1)), self.before, self.after, confidence, settled)


class ExactBelief(Belief):
    def __init__(self, table: Table, settings: Settings, low: int, high: int, likelihood: Exact) -> None:
        super().__init__(table, settings, low, high)
        self._likelihood, self._min_effect = likelihood, settings.min_effect or 0.0
        self._seen = -1  # how many readings the spans were worked out from
        self._spans: tuple[list[_Span], list[_Span]] = [], []

    def counts(self, value: Value) -> bool:
        return kind_of(value) in self._likelihood.kinds

    @property
    def chance_of_change(self) -> float:
        return self.chance_of(self.effects)

    def chance_of(self, effects: Effects) -> float:
        """Changes that cancel between the two ends count too, once runs have shown them."""
        spans = [self._span(*self.ends), *self._steps, *self._slopes]
        return float(any(self._shows(span, effect) for span in spans for effect in effects))

    @property
    def effects(self) -> Effects:
        return self._min_effect, -self._min_effect

    def bet(self, pair: Positions, start: int) -> Bet:
        return _RepeatBet(self, pair, start)

    def next_positions(self, count: int) -> list[int]:
        spans = [span for span in (*self._between_errors, *self._steps) if self.probes(span.low, span.high)]
        if spans and (repeats := self._to_repeat()):
            return repeats[:count]
        shares = Counter(spans[:count])
        for _ in range(count - len(spans) if spans else 0):
            shares[max(spans, key=lambda span: (span.high - span.low) / (shares[span] + 1))] += 1
        return [at for span, share in shares.items() for at in self.probes(span.low, span.high, share)]

    def likely_pair(self) -> Positions | None:
        """None until every step is narrowed down, since further runs may show that they are parts of a slope."""
        steps = self._steps
        return (steps[0].low, steps[0].high) if steps and not self.next_positions(1) else None

    def chance_between(self, pair: Positions) -> float:
        return 1.0

    @property
    def suspects(self) -> int:
        return sum(span.high - span.low for span in self._steps) or self.high - self.low

    @property
    def shows_in_every_run(self) -> bool:
        return True

    @property
    def is_spread(self) -> bool:
        return not self._steps

    def sides(self, step: Step) -> Sequence[Belief]:
        sides = zip((self.low, step.sides[1]), (step.sides[0], self.high), strict=True)
        return [
            ExactBelief(self.table, self.settings, low, high, self._likelihood) for low, high in sides if low < high
        ]

    def proved(self, pair: Positions, confidence: float) -> Step:
        return self._span(*pair).step(confidence, settled=True)

    def unproved(self) -> list[Step]:
        def likeliest(span: _Span) -> int:
            return span.low + 1 + likeliest_of(self.table.weights[span.low : span.high])

        # Even odds, since no randomised run has shown that the value repeats.
        steps = [replace(span.step(0.5, settled=False), likeliest=likeliest(span)) for span in self._steps]
        return [*steps, *self.slopes()]

    def slopes(self) -> list[Step]:
        return [replace(span.step(self.settings.confidence, settled=False), gradual=True) for span in self._slopes]

    def result(self, steps: Sequence[Step], stopped: str) -> MetricResult:
        notes: tuple[str, ...] = ()
        start, drift = finite([self._value(0)]), sum(span.size for span in self._slopes)
        if self._steps and self._slopes and start and drift < DEFAULT_MIN_EFFECT * abs(start[0]):
            steps = [step for step in steps if not step.gradual]
            notes = (f"many other revisions move it a little, by under {DEFAULT_MIN_EFFECT:.0%} in all",)
        last = self._value(self.high)
        if isinstance(last, Failure) and any(isinstance(s.after, Failure) and not same(s.after, last) for s in steps):
            notes += (f"the run has not worked since, and the bad end fails in another way: {last.text}",)
        result = conclude(steps, stopped)
        return replace(
            result,
            steps=tuple(replace(step, share=self._share(step)) for step in result.steps),
            ruled_out=self._min_effect if result.verdict is Verdict.NO_CHANGE else None,
            noise=None if self._likelihood.by_kind else 0.0,
            notes=notes,
        )

    def _to_repeat(self) -> list[int]:
        """Noise looks like many steps, and each costs a search. So for each step in sight, one value has to repeat."""
        if self._likelihood.by_kind or self.settings.noisy is False:
            return []
        counts = {at: len(finite(values)) for at, values in self.table.values.items()}
        steps = [span for span in self._steps if span.size < math.inf]
        lacking = min(len(steps), _MOST_REPEATS) - sum(max(0, count - 1) for count in counts.values())
        sides = dict.fromkeys(at for span in reversed(steps) for at in (span.low, span.high))
        return [at for at in sides if len(self.table.at(at)) == 1][: max(0, lacking)]

    @property
    def _steps(self) -> list[_Span]:
        """The spans that hold a step to pin down, the largest first."""
        return sorted(self._within(self._changes()[0]), key=lambda span: -span.size)

    @property
    def _between_errors(self) -> list[_Span]:
        """These are no steps. They are narrowed down all the same, since a revision in one of them may work."""
        spans = [span for span in self._within(self._all_spans()) if span.is_between_errors]
        return [span for span in spans if not same(span.before, span.after)] if len(spans) < MOST_BROKEN else []

    @property
    def _slopes(self) -> list[_Span]:
        return self._within(self._changes()[1])

    def _within(self, spans: Sequence[_Span]) -> list[_Span]:
        return [span for span in spans if self.low <= span.low and span.high <= self.high]

    def _changes(self) -> tuple[list[_Span], list[_Span]]:
        """Over the whole range, the spans that hold a step and those that are part of a slope."""
        if self._seen != len(self.table.readings):
            self._seen, self._spans = len(self.table.readings), self._sorted_spans()
        return self._spans

    def _all_spans(self) -> list[_Span]:
        ends = self.table.ends
        return [self._span(low, high) for low, high in pairwise(sorted({*ends, *self.working(*ends)}))]

    def _sorted_spans(self) -> tuple[list[_Span], list[_Span]]:
        ends, spans = self.table.ends, self._all_spans()
        changed = [span for span in spans if self._matters(span)]
        if not changed:
            return [], list(filter(self._matters, [self._span(*ends)]))
        level = sum(same(span.before, span.after) for span in spans)
        if len(changed) <= min(MOST_STEPS + 2 * level, MOST_STEPS_EVER):
            return changed, []
        large = STANDS_OUT * sum(span.size for span in changed if span.size < math.inf)
        return [span for span in changed if span.size >= large], [span for span in changed if span.size < large]

    def _span(self, low: int, high: int) -> _Span:
        return _Span(low, high, self._value(low), self._value(high))

    def _matters(self, span: _Span) -> bool:
        return any(self._shows(span, effect) for effect in self.effects)

    def _shows(self, span: _Span, effect: float) -> bool:
        if self._likelihood.by_kind or span.size == math.inf:
            return kind_of(span.before) != kind_of(span.after) and not span.is_between_errors
        is_that_way = sign_of(span.before, span.after) == math.copysign(1, effect)
        return is_that_way and not same(span.before, span.after, abs(effect))

    def _value(self, position: int) -> Value:
        values = list(filter(self.counts, self.table.at(position)))
        by_kind = self._likelihood.by_kind
        return statistics.median(finite(values)) if by_kind and kind_of(values[0]) == FINITE else values[0]

    def _share(self, step: Step) -> float | None:
        values = finite([*step.values, *map(self._value, self.table.ends)])
        if len(values) < 4 or same(values[2], values[3]):
            return None
        return (values[1] - values[0]) / (values[3] - values[2])


@dataclass(frozen=True)
class _RepeatBet:
    """Stakes everything on each run giving what its revision gave before. One that does not ends this likelihood."""

    belief: Belief
    pair: Positions
    start: int

    @property
    def odds_of_change(self) -> float:
        # Two devices may give different digits, so one worker must have run both.
        ran = {(each.group.worker, each.position) for each in self.belief.table.readings if each.position in self.pair}
        return self._doubled(self._runs) if len({worker for worker, _ in ran}) < len(ran) else 1.0

    def odds_against(self, effects: Effects) -> float:
        if self.belief.settings.noisy is False:  # a benchmark that declares its value exact is believed
            return math.inf
        return self._doubled([run for run in self._runs if run.evidence is Evidence.FULL])

    @property
    def _runs(self) -> list[Reading]:
        readings = self.belief.table.readings[self.start :]
        return [each for each in readings if each.randomised_between == self.pair and self.belief.counts(each.value)]

    @staticmethod
    def _doubled(runs: Sequence[Reading]) -> float:
        """The runs count once one call of the tool has run both revisions: between calls the machine may change."""
        sides = {(run.group.call, run.position) for run in runs}
        return 2.0 ** min(len(runs), _MOST_DOUBLINGS) if len({call for call, _ in sides}) < len(sides) else 1.0
