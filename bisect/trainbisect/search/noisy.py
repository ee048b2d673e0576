"""Account for the whole gap between the ends of a noisy metric: with one step, several, or a slope."""

import math
from dataclasses import replace

from trainbisect.search.belief import Belief
from trainbisect.search.equality import FINITE, kind_of
from trainbisect.search.findings import conclude, joined_slopes
from trainbisect.search.narrowing import Narrowed, Narrowing, Shape
from trainbisect.search.runs import CannotGoOn, Runs, interleaved
from trainbisect.search.scale import typical_values
from trainbisect.search.terms import DEFAULT_MIN_EFFECT, Finding, Progress, Settings, Step

# Each half of a slope holds half of it, while two of three equal steps hold two thirds; this lies between.
_SLOPE_SHARE = 0.58
_SHORTEST_SLOPE = 8  # revisions; among fewer, looking at each is cheap
# In standard errors, what the step leaves of the gap: worth a few more runs, and worth another search.
_HINT, _PROOF = 1.7, 3.0
# In multiples of the noise: a second step that the first few runs show, and one that a dozen more can exclude.
_CLEAR_OF_NOISE, _CHEAP_TO_EXCLUDE = 5.0, 1.7
_MOST_ROUNDS = 8  # of four runs each, spent on a hint


def search_noisy(runs: Runs, settings: Settings) -> Finding:
    runs.counts = lambda value: kind_of(value) == FINITE
    min_effect = settings.min_effect or DEFAULT_MIN_EFFECT
    whole = Narrowing(runs, 0, runs.length, settings.confidence, min_effect).run()
    steps = _Account(runs, settings.confidence, min_effect).of(whole, abs(whole.belief.step))
    finding = replace(conclude(_with_shares(joined_slopes(steps)), runs.stopped), noise=whole.belief.noise)
    if whole.shape is Shape.FLAT:
        return replace(finding, ruled_out=min_effect)
    if steps:
        return finding
    belief, tail = whole.belief, (1 - settings.confidence) / 2
    bound = max(abs(belief.scale.relative(belief.quantile(share))) for share in (tail, 1 - tail))
    if bound >= 1:
        return finding
    seen = f"no change was seen, but with noise of {belief.noise:.0%} only one above {bound:.0%} is ruled out"
    return replace(finding, ruled_out=bound, reason=f"{finding.reason}; {seen}")


class _Account:
    def __init__(self, runs: Runs, confidence: float, min_effect: float) -> None:
        self._runs, self._confidence, self._min_effect = runs, confidence, min_effect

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
        rest = self._unexplained(belief, parent, culprit)
        if not rest:
            return [step]
        return [
            *self._search(belief.low, parent, rest, belief),
            step,
            *self._search(culprit, belief.high, rest, belief),
        ]

    def _search(self, low: int, high: int, gap: float, outer: Belief) -> list[Step]:
        if low == high:
            return []
        # To prove a part flat to the last percent would cost more than the rest of the search.
        min_effect = max(self._min_effect, outer.scale.relative(min(gap / 4, 0.25)))
        return self.of(Narrowing(self._runs, low, high, self._confidence, min_effect).run(), gap)

    def _split(self, belief: Belief, gap: float) -> list[Step]:
        low, high = belief.low, belief.high
        size = abs(self._between(low, high, belief).step)
        if high - low < _SHORTEST_SLOPE or size >= _SLOPE_SHARE * gap or (low, high) == (0, self._runs.length):
            halfway = belief.halfway
            middle = min(self._runs.working(low + 1, high - 1), key=lambda position: abs(position - halfway))
            if steps := [*self._search(low, middle, gap, belief), *self._search(middle, high, gap, belief)]:
                return steps
        before, after = typical_values(belief.readings, low, high)
        suspects = tuple(range(low + 1, high + 1))
        return [Step(suspects, before, after, belief.chance_of_change, settled=False, gradual=not self._runs.stopped)]

    def _unexplained(self, belief: Belief, parent: int, culprit: int) -> float:
        """What the step leaves of the gap between the ends; zero unless that is real and worth finding."""
        if (parent, culprit) == (belief.low, belief.high):
            return 0.0
        ends, pair = self._between(belief.low, belief.high, belief), self._between(parent, culprit, belief)
        smallest = belief.scale.step_for(self._min_effect)
        # A second step must not be overlooked if it is as large as the first, or stands well clear of the noise.
        obvious = max(2 * smallest, min(abs(pair.step), _CLEAR_OF_NOISE * belief.noise))
        if obvious < _CHEAP_TO_EXCLUDE * belief.noise:
            obvious = math.inf
        for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
            rest, error = abs(ends.step - pair.step), math.sqrt(ends.step_variance + pair.step_variance)
            hinted = rest >= max(smallest, _HINT * error)
            if hinted and (rest >= _PROOF * error or not rounds_left):
                return rest
            if not rounds_left or (not hinted and rest + _HINT * error < obvious):
                break
            vaguer = max(ends, pair, key=lambda each: each.step_variance)
            try:
                for turn in range(4):
                    progress = Progress("checking for a further change", 1, 4 - turn)
                    vaguer.add(self._runs.take(interleaved(vaguer.low, vaguer.high, turn), progress))
            except CannotGoOn:
                break
        return 0.0

    def _between(self, first: int, second: int, outer: Belief) -> Belief:
        return Belief(first, second, self._runs.readings, machine=outer.machine, scale=outer.scale)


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
