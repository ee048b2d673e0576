"""What to quote for a noisy series at each of its points, so that two quotes differ only where the series does."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from trainbisect.values.change import SMALLEST_STEP, size_of

_NEIGHBOURS = 3
_STANDARD_ERRORS = 3
_ERROR_OF_A_MEDIAN = 1.25  # against that of a mean
_MEDIAN_GAP = 0.954  # between two normal draws, in standard deviations


class _Median(NamedTuple):
    value: float
    points: int


def typical_values(levels: Sequence[Sequence[float]]) -> list[float]:
    """`levels` are the values between one step and the next.

    A point gets its level's median, or its neighbours' where the level has drifted. It gets an earlier quote again
    if that is as good, but never the one from just before its step.
    """
    gaps = [size_of(*pair) for level in levels for pair in itertools.pairwise(level)]
    noise = statistics.median([each for each in gaps if math.isfinite(each)] or [0]) / _MEDIAN_GAP

    def is_alike(one: _Median, other: _Median) -> bool:
        error = _ERROR_OF_A_MEDIAN * noise * math.sqrt(1 / one.points + 1 / other.points)
        return one.value == other.value or size_of(one.value, other.value) <= max(
            _STANDARD_ERRORS * error, SMALLEST_STEP
        )

    quotes: list[_Median] = []
    for level in filter(None, levels):
        whole, before_step = _median(level), quotes[-1:]
        for at in range(len(level)):
            start = max(0, min(at - _NEIGHBOURS // 2, len(level) - _NEIGHBOURS))
            near = _median(level[start : start + _NEIGHBOURS])
            own = whole if is_alike(near, whole) else near
            earlier = (each for each in dict.fromkeys(reversed(quotes)) if each not in before_step)
            quotes.append(next((each for each in earlier if is_alike(each, own)), own))
    return [each.value for each in quotes]


def _median(values: Sequence[float]) -> _Median:
    return _Median(statistics.median(values), len(values))
