"""Account for the whole gap between the ends of a noisy metric: with one step, several, or a slope."""

from dataclasses import replace

from trainbisect.base.formatting import percent
from trainbisect.search.conclusion import conclude, joined_slopes
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.first_runs import steady
from trainbisect.search.noisy.narrowing import Narrowed, Narrowing, Shape
from trainbisect.search.noisy.remainder import remainder
from trainbisect.search.noisy.scale import typical_values
from trainbisect.search.runs import Runs
from trainbisect.search.types import DEFAULT_MIN_EFFECT, MetricResult, Settings, Step
from trainbisect.values.metric import FINITE, kind_of

# Each half of a slope holds half of it, while two of three equal steps hold two thirds; this lies between.
_SLOPE_SHARE = 0.58
_SHORTEST_SLOPE = 8  # revisions; among fewer, looking at each is cheap
_FAIR_LOOK = 24  # runs in which a hint of a further change must bear out


def search_noisy(runs: Runs, settings: Settings) -> MetricResult:
    runs.counts = lambda value: kind_of(value) == FINITE
    while True:
        count = len(runs.readings)
        whole = Narrowing(runs, 0, runs.length, settings).run()
        steps = _StepFinder(runs, settings, whole).of(whole, abs(whole.belief.step))
        # What seemed to be spread over the range may have come to nothing in the runs since.
        if steps or whole.shape is not Shape.SPREAD:
            break
        if len(runs.readings) == count:
            runs.stop("the runs do not agree on whether anything changed")
            break
    result = replace(conclude(_with_shares(joined_slopes(steps)), runs.stopped), noise=whole.belief.noise)
    if whole.shape is Shape.FLAT:
        return replace(result, ruled_out=whole.min_effect)
    if steps:
        return result
    belief, tail = whole.belief, (1 - settings.confidence) / 2
    bound = max(abs(belief.scale.relative(belief.quantile(share))) for share in (tail, 1 - tail))
    if bound >= 1:
        return result
    seen = f"no change was seen, but with noise of {percent(belief.noise)} only one above {percent(bound)} is ruled out"
    return replace(result, ruled_out=bound, reason=f"{result.reason}; {seen}")


class _StepFinder:
    def __init__(self, runs: Runs, settings: Settings, whole: Narrowed) -> None:
        self._runs, self._settings = runs, settings
        # Beside a large step, one of a few tenths of a percent is not what the user is after.
        beside = min(abs(whole.belief.step) / 4, settings.min_effect or DEFAULT_MIN_EFFECT)
        self._min_effect = max(whole.min_effect, beside)

    def of(self, narrowed: Narrowed, gap: float) -> list[Step]:
        """The steps in a narrowed range, which is part of a change of size `gap`."""
        belief, step = narrowed.belief, narrowed.step
        if narrowed.shape is Shape.SPREAD:
            return self._split(belief, gap)
        if step is None:
            return []
        if not step.settled:
            return [step]
        parent, culprit = step.suspects[0] - 1, step.suspects[-1]
        found, ends = self._between(parent, culprit, belief), self._between(belief.low, belief.high, belief)
        earlier = self._beside(belief.low, parent, belief, ends, found)
        return [*earlier, step, *self._beside(culprit, belief.high, belief, ends, found)]

    def _beside(self, low: int, high: int, outer: Belief, ends: Belief, found: Belief) -> list[Step]:
        rest = remainder(self._runs, low, high, outer, ends, found, self._min_effect)
        return self._search(low, high, rest, outer, _FAIR_LOOK) if rest else []

    def _search(self, low: int, high: int, gap: float, outer: Belief, look: int | None = None) -> list[Step]:
        # To prove a part flat to the last percent would cost more than the rest of the search.
        min_effect = max(self._min_effect, outer.scale.relative(min(gap / 4, 0.25)))
        return self.of(Narrowing(self._runs, low, high, self._settings, min_effect, look).run(), gap)

    def _split(self, belief: Belief, gap: float) -> list[Step]:
        low, high = belief.low, belief.high
        size = abs(self._between(low, high, belief).step)
        if high - low < _SHORTEST_SLOPE or size >= _SLOPE_SHARE * gap or (low, high) == (0, self._runs.length):
            halfway = belief.halfway
            middle = min(self._runs.working(low + 1, high - 1), key=lambda position: abs(position - halfway))
            if steps := [*self._search(low, middle, gap, belief), *self._search(middle, high, gap, belief)]:
                return steps
        chance = self._between(low, high, belief).chance_of_change
        if (low, high) == (0, self._runs.length) and chance < self._settings.confidence:
            return []
        before, after = typical_values(self._runs.readings, low, high)
        suspects = tuple(range(low + 1, high + 1))
        return [Step(suspects, before, after, chance, settled=False, gradual=not self._runs.stopped)]

    def _between(self, first: int, second: int, outer: Belief) -> Belief:
        return Belief(first, second, steady(self._runs.readings), machine=outer.machine, scale=outer.scale)


def _with_shares(steps: list[Step]) -> list[Step]:
    """Each step was measured at its own time, so their ratios are chained instead of their values compared."""
    pairs = [(s.before, s.after) for s in steps if isinstance(s.before, float) and isinstance(s.after, float)]
    sizes = [after - before for before, after in pairs]
    if all(min(pair) > 0 for pair in pairs):
        level, sizes = 1.0, []
        for before, after in pairs:
            sizes.append(level * (after / before - 1))
            level += sizes[-1]
    total = sum(sizes)
    return [replace(step, share=size / total if total else None) for step, size in zip(steps, sizes, strict=True)]
