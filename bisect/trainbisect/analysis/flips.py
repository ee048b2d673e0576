"""Takes the flips out of a timing that has two modes a fixed factor apart, as on CI runners of two kinds."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from trainbisect.analysis.noise import has_logarithms, in_logarithms

# A bug may come, go and come again. A series that jumps by one factor this often, both ways, has two modes.
_FEWEST_FLIPS, _FEWEST_EACH_WAY = 5, 2
_LEAST_OFFSET, _MOST_OFFSET = math.log(1.05), math.log(3)  # larger visits are plain to see, and are left to dips.py
_SPIKE = math.log(1.6)
_APART = 3.5  # the least offset, in standard deviations of the difference between neighbours
_LONGER_THAN_OTHERS = 5  # a stay so many times as long as the usual ones is a level
# Minus the logarithm of the chance of each at one commit: a flip, a true step, and a point that lies in neither mode.
_FLIP, _STEP, _OUTLIER = 2.0, 18.0, 8.0
# A step is this much likelier where another series has one, and more so where many have.
_SHARED = 2.0


@dataclass(frozen=True)
class Modes:
    """Both in logarithms."""

    offset: float
    noise: float  # of the difference between neighbours


def modes_of(values: Sequence[float]) -> Modes | None:
    """None unless the moves between neighbours are of two kinds: noise, and jumps of one size."""
    if len(values) <= 2 * _FEWEST_FLIPS or not has_logarithms(np.array(values)):
        return None
    y = in_logarithms(np.array(values))
    # A point or two far above or below all around them are a spike, whose jumps would pass for the flips.
    usual = np.median(sliding_window_view(np.pad(y, 2, mode="reflect"), 5), axis=1)
    return _modes_in(np.diff(y[abs(y - usual) < _SPIKE])) or _modes_in(np.diff(y))


def _modes_in(moves: NDArray[np.float64]) -> Modes | None:
    if len(moves) < 2 * _FEWEST_FLIPS:
        return None
    sizes = np.sort(np.minimum(abs(moves), _MOST_OFFSET))
    # Otsu's threshold: the split that sets the two means furthest apart, for their numbers.
    below, sums = np.arange(1, len(sizes)), np.cumsum(sizes)[:-1]
    above = len(sizes) - below
    split = 1 + int(np.argmax(below * above * ((sizes.sum() - sums) / above - sums / below) ** 2))
    offset = float(np.median(sizes[split:]))
    noise = max(1.4826 * float(np.median(sizes[:split])), offset / 50)
    ups, downs = (int(np.sum(abs(way * moves - offset) < min(3 * noise, offset / 2))) for way in (1, -1))
    is_frequent = min(ups, downs) >= _FEWEST_EACH_WAY and ups + downs >= _FEWEST_FLIPS
    is_apart = max(_LEAST_OFFSET, _APART * noise) <= offset < _MOST_OFFSET
    return Modes(offset, noise) if is_frequent and is_apart else None


def without_flips(values: Sequence[float], modes: Modes, shared_steps: Mapping[int, int]) -> Sequence[float]:
    """The values as they would be in the commoner mode. `shared_steps` counts the other series' steps by index."""
    y = in_logarithms(np.array(values))
    states = _likeliest_states(y, modes, shared_steps)
    is_high = [high for _, high in states]
    for mode in (False, True):
        stays = sorted(len(list(run)) for each, run in itertools.groupby(is_high) if each == mode)
        if len(stays) < 2 or stays[-1] > _LONGER_THAN_OTHERS * stays[-2]:
            return values
    # Two modes at each of two levels can be made to fit a series that never moved, so its mean must show each step.
    runs = itertools.groupby(zip(states, y.tolist(), strict=True), lambda each: each[0][0])
    means = [(level, statistics.fmean(value for _, value in run)) for level, run in runs]
    if any((mean - old_mean) / (level - old) < 1 / 3 for (old, old_mean), (level, mean) in itertools.pairwise(means)):
        return values
    common = 2 * sum(is_high) > len(is_high)
    # At a level where it never flips, nothing tells which mode it is in.
    flipping = {level for level, high in states if high} & {level for level, high in states if not high}
    shifts = [modes.offset * (common - high) if level in flipping else 0.0 for level, high in states]
    return [value * math.exp(shift) for value, shift in zip(values, shifts, strict=True)]


def _likeliest_states(
    y: NDArray[np.float64], modes: Modes, shared_steps: Mapping[int, int]
) -> list[tuple[float, bool]]:
    """For each point, the level of the lower mode and whether it is in the higher one, by Viterbi's algorithm."""
    deviation = modes.noise / math.sqrt(2)
    levels = np.unique(np.round(np.concatenate([y, y - modes.offset]) / deviation)) * deviation
    expected = np.concatenate([levels, levels + modes.offset])
    states = np.arange(len(expected), dtype=np.int32)
    other_mode, is_high = np.roll(states, len(levels)), states >= len(levels)
    costs, came_from = np.zeros(len(states)), []
    for index, value in enumerate(y):
        # The best way to be in each state at the same level, and then the best by a step from any level.
        earlier = np.where(costs[other_mode] + _FLIP < costs, other_mode, states)
        costs = np.minimum(costs, costs[other_mode] + _FLIP)
        best = np.where(is_high, len(levels) + np.argmin(costs[is_high]), np.argmin(costs[~is_high]))
        step = _STEP - (_SHARED + math.log(shared_steps[index]) if index in shared_steps else 0)
        came_from.append(np.where(costs[best] + step < costs, earlier[best], earlier))
        costs = np.minimum(costs, costs[best] + step) + np.minimum(((value - expected) / deviation) ** 2 / 2, _OUTLIER)
    path = [int(np.argmin(costs))]
    for earlier in reversed(came_from[1:]):
        path.append(int(earlier[path[-1]]))
    return [(float(levels[state % len(levels)]), state >= len(levels)) for state in reversed(path)]
