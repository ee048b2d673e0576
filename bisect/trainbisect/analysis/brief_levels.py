"""Tells a regression that lasted one or two results from a spike, which a busy machine makes."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from trainbisect.analysis.dips import ALIKE, NEARBY
from trainbisect.analysis.noise import Floats, has_logarithms, in_logarithms, neighbour_noise
from trainbisect.analysis.steps import SHORTEST_NOISY_LEVEL, Segmentation, Stay, finite_points, with_levels_cut_out
from trainbisect.values.series import Level

# A busy machine makes a run two or three times as slow, and seldom ten times.
_BUSY, _ALONE = math.log(3), math.log(10)
# Enough where an exact metric of the same benchmark moved too, or where the series mostly repeats its value.
_CODE_CHANGED = math.log(1.5)


def with_brief_levels(
    values: Sequence[float], segments: Segmentation, worse: int, exact_steps: Collection[int]
) -> Segmentation:
    """Add the stays that are far worse than their level, and than any other result nearby.

    `worse` is 1 if a rise is worse, and -1 if a fall is. `exact_steps` are indexes at which an exact metric moves.
    """
    places, finite = finite_points(values)
    if segments.exact or not worse or not has_logarithms(finite):
        return segments
    y = np.full(len(values), math.nan)
    y[places] = worse * in_logarithms(finite)
    noise = neighbour_noise(y[places]) if len(places) > 1 else 0.0
    stays: dict[int, Stay] = {}
    for level in (each for each in segments.levels if math.isfinite(each.value)):
        height = y - np.median(y[level.start : level.stop])
        found = [*_lone_stays(height, level, _ALONE if noise else _CODE_CHANGED)]
        for start, stop in _lone_stays(height, level, _CODE_CHANGED) if exact_steps else ():
            if start in exact_steps and stop - start < SHORTEST_NOISY_LEVEL:
                found.append((start, stop))
        for start, stop in found:
            # Results just before it that are slower than a busy machine explains may be its true beginning.
            before = next((n for n in reversed(range(level.start, start)) if height[n] < _BUSY), level.start)
            stays.setdefault(start, Stay(before, start, stop, noise))
    return with_levels_cut_out(values, segments, stays.values()) if stays else segments


def _lone_stays(height: Floats, level: Level, least: float) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of points inside the level that lie this far above it, with none alike nearby."""
    start = level.start
    for is_away, run in itertools.groupby((height[level.start : level.stop] >= least).tolist()):
        stop = start + len(list(run))
        if is_away and level.start < start and stop < level.stop:
            size = float(height[start:stop].min())
            others = np.concatenate([height[max(0, start - NEARBY) : start], height[stop : stop + NEARBY]])
            if not np.any(others > max(size / 2, size - ALIKE)):
                yield start, stop
        start = stop
