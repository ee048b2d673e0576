"""Moves among the newest points of a noisy series, which are too few to prove a step. Only a search can."""

import itertools
import math
from collections.abc import Sequence
from statistics import median

from trainbisect.analysis.dips import BRIEF, NEARBY
from trainbisect.analysis.steps import CLEAR_GAP, LevelStep, Segmentation
from trainbisect.values.change import sign_of, size_of, smallest_step

# With this many points after it, a move that clears the noise is a step by the ordinary test.
_NEWEST = 10
# The noise is judged from this many points, so that it is the machine's of late.
_RECENT = 40
_FEWEST_FOR_NOISE = 4
# Another project's site has hundreds of series that were timed once, and on any night some jump a little. One that is
# shown must be this large, and lie this far beyond the recent points of its level.
_LEAST_JUMP, _BEYOND = math.log(1.25), math.log(1.15)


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


def is_clear(jump: LevelStep, values: Sequence[float], segments: Segmentation, is_searched_nightly: bool) -> bool:
    """Whether the jump lies beyond all but one of the recent points, and the newest result still does.

    Where `run --find` settles a jump on the same night, a small one is worth showing too.
    """
    least, beyond = (0.0, 0.0) if is_searched_nightly else (_LEAST_JUMP, _BEYOND)
    # Those of earlier levels are scaled to the last one, which may be too young to have shown a second mode. If it is
    # so young that it may be a dip, they also count as they are.
    last, stop = segments.levels[-1], jump.last_before + 1
    recent = list(values[max(last.start, stop - NEARBY) : stop])
    for level in (each for each in segments.levels[:-1] if 0 < each.value * last.value < math.inf):
        earlier = values[max(level.start, stop - NEARBY) : level.stop]
        recent += [value * last.value / level.value for value in earlier]
        if stop - last.start <= min(BRIEF, last.start / 2) and level is segments.levels[-2]:
            recent += earlier
    recent.sort()
    recent, way = recent[1:-1] or recent, sign_of(jump.before, jump.after)
    furthest = recent[-1] if way > 0 else recent[0]
    return _distance(jump.before, jump.after) >= least and all(
        sign_of(furthest, value) == way
        and _distance(furthest, value) >= beyond
        and _distance(jump.before, value) >= _distance(jump.before, jump.after) / 2
        for value in (jump.after, values[-1])
    )


def _least_jump(values: Sequence[float], cut: int, noisy: bool | None) -> float:
    """From the moves between neighbours, whose median is about one standard deviation, whatever steps there are."""
    others = (n for n in range(max(1, len(values) - _RECENT), len(values)) if n != cut)
    moves = [move for n in others if math.isfinite(move := _distance(values[n - 1], values[n]))]
    if len(moves) < _FEWEST_FOR_NOISE:
        return math.log1p(2 * smallest_step(noisy))  # what fails a gate
    return max(math.log1p(smallest_step(noisy)), CLEAR_GAP * median(moves))


def _distance(one: float, other: float) -> float:
    return 0.0 if one == other else size_of(one, other)
