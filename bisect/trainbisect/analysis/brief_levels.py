"""Tells a regression that lasted one or two results from a spike, which a busy machine makes."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from trainbisect.analysis.dips import NEARBY
from trainbisect.analysis.steps import SHORTEST_NOISY_LEVEL, Floats, Segmentation, Stay, with_levels_cut_out
from trainbisect.values.series import Level

# A busy machine makes a run two or three times as slow, and seldom ten times.
_BUSY, _ALONE = math.log(3), math.log(10)
# Where an exact metric of the same benchmark moved too, the code is known to have changed.
_BESIDE_EXACT_STEP = math.log(1.5)
_ALIKE = math.log(2)  # a result within this factor of the stay shows that the series goes there now and then


def with_brief_levels(
    values: Sequence[float], segments: Segmentation, worse: int, exact_steps: Collection[int]
) -> Segmentation:
    """Add the stays that are far worse than their level, and than any other result nearby.

    `worse` is 1 if a rise is worse, and -1 if a fall is. `exact_steps` are indexes at which an exact metric moves.
    """
    if segments.exact or not worse or not all(value > 0 or not math.isfinite(value) for value in values):
        return segments
    y = np.array([worse * math.log(value) if math.isfinite(value) else math.nan for value in values])
    stays: dict[int, Stay] = {}
    for level in (each for each in segments.levels if math.isfinite(each.value)):
        height = y - worse * math.log(level.value)
        found = [*_lone_stays(height, level, _ALONE)]
        for start, stop in _lone_stays(height, level, _BESIDE_EXACT_STEP) if exact_steps else ():
            if start in exact_steps and stop - start < SHORTEST_NOISY_LEVEL:
                found.append((start, stop))
        for start, stop in found:
            # Results just before it that are slower than a busy machine explains may be its true beginning.
            before = next((n for n in reversed(range(level.start, start)) if height[n] < _BUSY), level.start)
            stays.setdefault(start, Stay(before, start, stop))
    return with_levels_cut_out(values, segments, stays.values()) if stays else segments


def _lone_stays(height: Floats, level: Level, least: float) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of points inside the level that lie this far above it, with none alike nearby."""
    start = level.start
    for is_away, run in itertools.groupby((height[level.start : level.stop] >= least).tolist()):
        stop = start + len(list(run))
        if is_away and level.start < start and stop < level.stop:
            size = float(height[start:stop].min())
            others = np.concatenate([height[max(0, start - NEARBY) : start], height[stop : stop + NEARBY]])
            if not np.any(others > max(size / 2, size - _ALIKE)):
                yield start, stop
        start = stop
