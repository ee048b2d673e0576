"""Tells a level from the second mode of a series that dips or flaps, as one does whose cache is sometimes warm."""

import itertools

import numpy as np
from numpy.typing import NDArray

_NEARBY = 60  # points on either side
_FEWEST_OTHER_VISITS = 2  # one other may be the same bug, come again
# A visit is like the others unless it is longer than both of these: in points, and in multiples of the longest.
_BRIEF, _LONGER_THAN_OTHERS = 8, 3


def without_dips(y: NDArray[np.float64], edges: list[int]) -> list[int]:
    """`edges` bound the levels. Each that is only one more visit is joined to its neighbours, the shortest first."""
    edges = list(edges)
    for start, stop in sorted(itertools.pairwise(edges), key=lambda level: level[1] - level[0]):
        if start in edges and edges[(at := edges.index(start)) + 1 :][:1] == [stop] and len(edges) > 2:
            sides = [(edges[n], edges[n + 1]) for n in (at - 1, at + 1) if 0 <= n < len(edges) - 1]
            edges = [edge for edge in edges if edge not in _edges_of_a_visit(y, start, stop, sides)]
    return edges


def _edges_of_a_visit(y: NDArray[np.float64], start: int, stop: int, sides: list[tuple[int, int]]) -> list[int]:
    own = np.median(y[start:stop])
    gaps = [float(np.median(y[low:high]) - own) for low, high in sides]
    if min(gaps) * max(gaps) <= 0:  # it lies on the way from one level to another
        return []
    reach = min(map(abs, gaps)) / 2
    stretches = y[max(0, start - _NEARBY) : start], y[stop : stop + _NEARBY]
    visits = [len(list(run)) for each in stretches for near, run in itertools.groupby(abs(each - own) < reach) if near]
    # The longest may be a true level, to which the series dips now and then.
    usual = sorted(visits)[-_FEWEST_OTHER_VISITS] if len(visits) >= _FEWEST_OTHER_VISITS else None
    if usual is None or stop - start > max(_BRIEF, _LONGER_THAN_OTHERS * usual):
        return []
    inner = [high if high == start else low for low, high in sides]
    # Where the series comes back to another level, that step stays.
    return inner[:1] if max(gaps) - min(gaps) > reach else inner
