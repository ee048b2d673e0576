"""Whether cold runs of two revisions bear out their warm runs."""

import math
import statistics
from collections.abc import Sequence

from trainbisect.search.equality import same
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.scale import Scale
from trainbisect.search.types import Reading
from trainbisect.values.metric import finite

# All forks of one process share a layout of memory, which can favour one revision by a few percent.
LEAST_WARM_CHANGE = 0.05
_STANDARD_ERRORS = 2.5
# A value that a warm start moves by more than this includes start-up, which only cold runs measure.
_LEVEL, _LEVEL_FOR_A_STEP = math.log(1.2), 0.25
# Beside the noise, the two differences may be this far apart: as a part of the values, and of the difference.
_SLACK, _SLACK_OF_DIFFERENCE = 0.01, 0.1
_LEAST_PART = 0.5  # of a warm change, that the cold runs must show however noisy they are


def agree(readings: Sequence[Reading], low: int, high: int, noise: float, is_change: bool = False) -> bool:
    """`noise` is the relative spread of one run, and 0 for a value that repeats. Both kinds must have run both."""
    cold, warm = ([_values(readings, at, warm) for at in (low, high)] for warm in (False, True))
    if not noise or not all([*cold, *warm]):
        sides = [[each.value for each in readings if each.position == at] for at in (low, high)]
        return all(same(side[0], value) for side in sides for value in side)
    scale = Scale.fitting(readings)
    noise = _cold_noise(cold, scale, noise)
    levels = [[scale.of(statistics.median(side)) for side in kind] for kind in (cold, warm)]
    seen, claimed = (after - before for before, after in levels)
    # A fork inherits the allocator's state, which can speed up one side of a large step more than the other.
    apart = _LEVEL + _STANDARD_ERRORS * noise + _LEVEL_FOR_A_STEP * abs(claimed)
    if any(abs(one - other) > apart for one, other in zip(*levels, strict=True)):
        return False
    slack = _STANDARD_ERRORS * _error([*cold, *warm], noise) + _SLACK + _SLACK_OF_DIFFERENCE * abs(claimed)
    # Where cold runs show more, warm ones have missed something.
    more, may_lack = (seen - claimed) * math.copysign(1, claimed), (1 - _LEAST_PART) * abs(claimed)
    if is_change and abs(seen) < _STANDARD_ERRORS * _error(cold, noise):  # chance alone could show as much
        return False
    return -(may_lack if is_change else max(may_lack, slack)) <= more <= slack


def are_level(readings: Sequence[Reading], low: int, high: int, noise: float) -> bool:
    """Whether their cold runs are alike, as far as so few can tell."""
    cold, scale = [_values(readings, at, warm=False) for at in (low, high)], Scale.fitting(readings)
    before, after = (scale.of(statistics.median(side)) for side in cold)
    return abs(after - before) <= max(
        LEAST_WARM_CHANGE, _STANDARD_ERRORS * _error(cold, _cold_noise(cold, scale, noise))
    )


def _cold_noise(cold: Sequence[Sequence[float]], scale: Scale, of_warm_runs: float) -> float:
    """Cold runs are longer, and so may meet more of a machine's moods than the warm ones did."""
    repeats = [statistics.variance(map(scale.of, side)) for side in cold if len(side) > 1]
    return max(of_warm_runs, math.sqrt(statistics.fmean(repeats or [0])))


def _error(sides: Sequence[Sequence[float]], noise: float) -> float:
    return noise * math.sqrt(sum(1 / len(side) for side in sides))


def warm_noise(readings: Sequence[Reading], low: int, high: int, may_repeat: bool) -> float:
    sides = [_values(readings, at, warm=True) for at in (low, high)]
    if may_repeat and all(same(side[0], value) for side in sides for value in side):
        return 0.0
    return Belief(low, high, [each for each in readings if each.group.warm]).noise


def cold_factor(readings: Sequence[Reading], positions: Sequence[int]) -> float:
    """What turns a warm value into a cold one, going by the revisions that ran both ways."""
    medians = [[statistics.median(_values(readings, at, warm) or [0]) for warm in (False, True)] for at in positions]
    ratios = [cold / warm for cold, warm in medians if min(cold, warm) > 0]
    return statistics.geometric_mean(ratios) if ratios else 1.0


def _values(readings: Sequence[Reading], position: int, warm: bool) -> list[float]:
    """A revision's first run may have filled caches, so it counts only while it is the only cold one."""
    values = finite(each.value for each in readings if each.position == position and each.group.warm == warm)
    return values if warm else values[1:] or values
