"""Moves among the newest points of a noisy series, which are too few to prove a step. Only a search can."""

import itertools
import math
from collections.abc import Sequence
from statistics import median

from trainbisect.analysis.steps import CLEAR_GAP, LevelStep, Segmentation, smallest_step
from trainbisect.values.change import sign_of, size_of

# With this many points after it, a move that clears the noise is a step by the ordinary test.
_NEWEST = 10
# The noise is judged from this many points, so that it is the machine's of late.
_RECENT = 40
_FEWEST_FOR_NOISE = 4


def jumps(values: Sequence[float], segments: Segmentation, noisy: bool | None) -> list[LevelStep]:
    """Those within the last level. Most of the points after a jump must stay away, so a past spike is none."""
    if segments.exact or not values or not math.isfinite(segments.levels[-1].value):
        return []
    edges = [max(segments.levels[-1].start, len(values) - _RECENT)]
    for cut in range(max(edges[0] + 1, len(values) - _NEWEST), len(values)):
        level, least = median(values[edges[-1] : cut]), _least_jump(values, cut, noisy)
        ways = [sign_of(level, value) if _distance(level, value) > least else 0 for value in values[cut:]]
        if ways[0] and ways.count(ways[0]) * 2 > len(ways):
            edges.append(cut)
    found = []
    for (start, cut), (_, stop) in itertools.pairwise(itertools.pairwise([*edges, len(values)])):
        before, after = median(values[start:cut]), median(values[cut:stop])
        # Noise may have kept the first points after the change under the threshold.
        last = next(
            (n for n in reversed(range(start, cut)) if abs(values[n] - before) < abs(values[n] - after)), cut - 1
        )
        found.append(LevelStep(before, after, last, cut))
    return found


def _least_jump(values: Sequence[float], cut: int, noisy: bool | None) -> float:
    """From the moves between neighbours, whose median is about one standard deviation, whatever steps there are."""
    others = (n for n in range(max(1, len(values) - _RECENT), len(values)) if n != cut)
    moves = [move for n in others if math.isfinite(move := _distance(values[n - 1], values[n]))]
    if len(moves) < _FEWEST_FOR_NOISE:
        return math.log1p(2 * smallest_step(noisy))  # what fails a gate
    return max(math.log1p(smallest_step(noisy)), CLEAR_GAP * median(moves))


def _distance(one: float, other: float) -> float:
    return 0.0 if one == other else size_of(one, other)
