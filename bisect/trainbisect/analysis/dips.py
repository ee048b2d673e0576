"""Tells a level from the second mode of a series that dips or flaps, as one does whose cache is sometimes warm."""

import itertools

import numpy as np
from numpy.typing import NDArray

_NEARBY = 60  # points on either side
_FEWEST_OTHER_VISITS = 2  # one other may be the same bug, come again
# A visit is like the others unless it is longer than both of these: in points, and in multiples of the longest.
_BRIEF, _LONGER_THAN_OTHERS = 8, 3


def without_dips(y: NDArray[np.float64], edges: list[int]) -> list[int]:
    """`edges` bound the levels. Each that is only one more visit is joined to its neighbours.

    The shortest go first, and the two ends last: an end is short because history stops there.
    """
    edges, judged = list(edges), set[tuple[int, int]]()
    while len(edges) > 2 and (left := [level for level in itertools.pairwise(edges) if level not in judged]):
        start, stop = min(left, key=lambda level: (level[0] == 0 or level[1] == len(y), level[1] - level[0]))
        judged.add((start, stop))
        at = edges.index(start)
        sides = [(edges[n], edges[n + 1]) for n in (at - 1, at + 1) if 0 <= n < len(edges) - 1]
        joined = _edges_of_a_visit(y, start, stop, sides)
        edges = [edge for edge in edges if edge not in joined]
    return edges


def _edges_of_a_visit(y: NDArray[np.float64], start: int, stop: int, sides: list[tuple[int, int]]) -> list[int]:
    # Not the mean of the two middle points: where a level holds both modes, that lies in neither.
    middles = np.sort(y[start:stop])[[(stop - start - 1) // 2, (stop - start) // 2]]
    own = max(middles, key=lambda each: abs(each - np.median(y[slice(*sides[0])])))
    gaps = [float(np.median(y[low:high]) - own) for low, high in sides]
    if min(gaps) * max(gaps) <= 0:  # it lies on the way from one level to another
        return []
    reach = min(map(abs, gaps)) / 2
    stretches = y[max(0, start - _NEARBY) : start], y[stop : stop + _NEARBY]
    visits = [len(list(run)) for each in stretches for near, run in itertools.groupby(abs(each - own) < reach) if near]
    # The longest may be a true level, to which the series dips now and then.
    usual = sorted(visits)[-_FEWEST_OTHER_VISITS] if len(visits) >= _FEWEST_OTHER_VISITS else None
    brief = 0 if stop == len(y) else _BRIEF  # one that is not over yet may be the start of a level
    if usual is None or stop - start > max(brief, _LONGER_THAN_OTHERS * usual):
        return []
    inner = [high if high == start else low for low, high in sides]
    # Where the series comes back to another level, that step stays.
    return inner[:1] if max(gaps) - min(gaps) > reach else inner
