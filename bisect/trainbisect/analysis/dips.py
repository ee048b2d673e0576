"""Tells a level from the second mode of a series that dips or flaps, as one does whose cache is sometimes warm."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trainbisect.analysis.noise import has_logarithms, in_logarithms

NEARBY = 60  # points on either side
_FEWEST_OTHER_VISITS = 2  # one other may be the same bug, come again
# A visit is like the others unless it is longer than both of these: in points, and in multiples of the longest.
BRIEF, _LONGER_THAN_OTHERS = 8, 3
_ANOTHER_LEVEL = 0.04  # in logarithms. Whether the difference is significant is tested later
DEEP = math.log(2.5)
ALIKE = math.log(2)  # a result within this factor of a costly stay shows that the series goes there now and then


def deep_dips(values: Sequence[float], worse: int) -> set[int]:
    """The indexes of short stays far on the better side, in a series that makes brief ones again and again."""
    if not (worse and has_logarithms(np.array(values))):
        return set()
    y = worse * in_logarithms(np.array(values))
    edges = [0, *(np.flatnonzero(abs(np.diff(y)) > DEEP) + 1).tolist(), len(y)]
    stays = [
        range(start, stop)
        for start, stop in itertools.pairwise(edges)
        if stop - start <= 2 * BRIEF
        and all(y[beside] > y[own] for beside, own in ((start - 1, start), (stop, stop - 1)) if 0 <= beside < len(y))
        # The results between two spikes are no dip.
        and y[start] < np.median(y[max(0, start - NEARBY) : stop + NEARBY]) - DEEP
    ]
    is_habit = sum(len(stay) <= BRIEF for stay in stays) > _FEWEST_OTHER_VISITS
    return {index for stay in stays for index in stay} if is_habit else set()


def without_dips(y: NDArray[np.float64], edges: list[int], worse: int) -> list[int]:
    """`edges` bound the levels. Each that is only one more visit is joined to its neighbours.

    The shortest go first, and the two ends last: an end is short because history stops there. `worse` is 1 if
    a rise is worse, -1 if a fall is, and 0 if that is not known.
    """
    edges, judged = list(edges), set[tuple[int, int]]()
    while len(edges) > 2 and (left := [level for level in itertools.pairwise(edges) if level not in judged]):
        start, stop = min(left, key=lambda level: (level[0] == 0 or level[1] == len(y), level[1] - level[0]))
        judged.add((start, stop))
        at = edges.index(start)
        sides = [(edges[n], edges[n + 1]) for n in (at - 1, at + 1) if 0 <= n < len(edges) - 1]
        joined = _edges_of_a_visit(y, start, stop, sides, worse)
        edges = [edge for edge in edges if edge not in joined]
    return edges


def _edges_of_a_visit(
    y: NDArray[np.float64], start: int, stop: int, sides: list[tuple[int, int]], worse: int
) -> list[int]:
    # Not the mean of the two middle points: where a level holds both modes, that lies in neither.
    middles = np.sort(y[start:stop])[[(stop - start - 1) // 2, (stop - start) // 2]]
    own = max(middles, key=lambda each: abs(each - np.median(y[slice(*sides[0])])))
    gaps = [float(np.median(y[low:high]) - own) for low, high in sides]
    if min(gaps) * max(gaps) <= 0:  # it lies on the way from one level to another
        return []
    way, reach = np.sign(gaps[0]), min(map(abs, gaps)) / 2
    moved, shortest_side = max(gaps) - min(gaps), min(high - low for low, high in sides)
    # Nobody has lost anything when a brief gain ends, so that needs no other visits.
    is_dip = len(sides) == 2 and way == worse and moved < reach and stop - start <= min(BRIEF, start / 2)
    off_usual = float(own - np.median(y[max(0, start - NEARBY) : stop + NEARBY]))
    if abs(off_usual) < reach and way == worse and reach > DEEP / 2:  # the usual value, beside a costly stay
        return []
    is_costly = worse * off_usual > DEEP and way != worse
    if is_costly and stop == len(y) and stop - start > 2:  # it is paid today, however often it came before
        return []
    # One that is not over yet may be the start of a level.
    brief = 0 if is_costly or stop == len(y) else BRIEF
    is_there = way * (y - own) < (min(reach, ALIKE) if is_costly else reach)
    if not is_dip and not _is_like_other_visits(is_there, start, stop, brief):
        return []
    inner = [high if high == start else low for low, high in sides]
    # Where the series comes back to another level, that step stays.
    return inner[:1] if moved > reach or (moved > _ANOTHER_LEVEL and shortest_side > BRIEF) else inner


def _is_like_other_visits(is_there: NDArray[np.bool_], start: int, stop: int, brief: int) -> bool:
    stretches = is_there[max(0, start - NEARBY) : start], is_there[stop : stop + NEARBY]
    visits = sorted(len(list(run)) for each in stretches for there, run in itertools.groupby(each) if there)
    if len(visits) < _FEWEST_OTHER_VISITS:
        return False
    usual = visits[-_FEWEST_OTHER_VISITS]  # the longest may be a true level, to which the series dips now and then
    return stop - start <= max(brief, _LONGER_THAN_OTHERS * usual)
