"""Keeps what a series gains or loses little by little apart from its steps, so that no range is blamed for both."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trainbisect.analysis.noise import Floats, in_logarithms, neighbour_noise
from trainbisect.analysis.steps import LevelStep, Segmentation, finite_points, without_step
from trainbisect.values.change import SMALLEST_STEP, size_of, smallest_step
from trainbisect.values.series import Level

_NEAR = 5  # the points whose median says where a level is at one place
_CLEAR = 3 * 1.25 / math.sqrt(_NEAR)  # three standard errors of that median, in standard deviations of one point
_LEAST_DRIFT = math.log(1.1)  # what fails a gate on speed
_CLEAR_DRIFT = 6  # in standard deviations of one point, so that no two modes within the noise pass for one


def with_ends(values: Sequence[float], segments: Segmentation, noisy: bool | None) -> Segmentation:
    """Measure each step between the ends of its two levels. One that is then too small is part of a drift."""
    _, finite = finite_points(values)
    if len(finite) < 2:
        return segments
    floor, noise = math.log1p(smallest_step(noisy)), neighbour_noise(in_logarithms(finite))

    def ended(level: Level) -> Level:
        points = values[level.start : level.stop]
        if segments.exact:
            return replace(level, ends=(points[0], points[-1]))
        if len(points) <= _NEAR or not math.isfinite(level.value):
            return level
        first, last = (_end(finite_points(each)[1], noise, floor) for each in (points, points[::-1]))
        return replace(level, ends=(first, last))

    while True:
        levels = tuple(map(ended, segments.levels))
        sides = zip(segments.steps, levels, levels[1:], strict=False)
        steps = tuple(replace(step, before=old.last, after=new.first) for step, old, new in sides)
        moved = (n for n, step in enumerate(steps) if step != segments.steps[n])
        weakest, number = min(((_size_beyond_drift(*levels[n : n + 2]), n) for n in moved), default=(floor, 0))
        if weakest >= floor or segments.exact:
            return Segmentation(levels, steps, segments.exact)
        segments = without_step(values, segments, number)


def drifts(values: Sequence[float], segments: Segmentation) -> Iterator[LevelStep]:
    """For each level whose ends lie far apart, one step over the whole of its climb."""
    for level in segments.levels:
        if not _LEAST_DRIFT <= (size := size_of(level.first, level.last)) < math.inf:
            continue
        _, points = finite_points(values[level.start : level.stop])
        if size >= _CLEAR_DRIFT * neighbour_noise(in_logarithms(points)) or segments.exact:
            shares = (points - level.first) / (level.last - level.first)
            arrived = int(np.argmax(shares >= 1))
            unmoved = int(max(np.flatnonzero(shares[:arrived] <= 0), default=arrived))
            if arrived - unmoved > 2:  # or else it is a jump, which the tests of a step have turned down
                yield LevelStep(level.first, level.last, level.start + unmoved, level.start + arrived)


def _size_beyond_drift(old: Level, new: Level) -> float:
    """The two ends are medians, and lie some points apart. On a slope they differ with no step between them."""
    slopes = (
        size_of(each.first, each.last) / (each.stop - each.start)
        for each in (old, new)
        if each.first * each.last > 0 and (each.last - each.first) * (new.first - old.last) > 0
    )
    return size_of(old.last, new.first) - _NEAR * sum(slopes)


def _end(points: Floats, noise: float, floor: float) -> float:
    """The median of the first few points, if it lies clearly off that of all and small moves lead there.

    Where one jump leads there, they are a dip or a spike.
    """
    y = in_logarithms(points)
    path = np.median(sliding_window_view(y, _NEAR), axis=1) - np.median(y)
    path = np.append(path, [0.0, 0.0])  # so that it surely comes to the median
    path = path[: int(np.argmax(path * path[0] <= 0)) + 2]
    is_clear = abs(path[0]) > max(SMALLEST_STEP, _CLEAR * noise)
    is_gradual = np.all(abs(path[2:] - path[:-2]) < max(floor + noise, abs(path[0]) / 2))
    return float(np.median(points[:_NEAR] if is_clear and is_gradual else points))
