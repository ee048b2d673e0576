"""The rules by which the usual tools choose a commit, for a metric where higher is better."""

import functools
import statistics
from collections.abc import Callable


def asv_find(length: int, measure: Callable[[int], float]) -> int:
    """As `asv find` decides: one cached run for each commit, and on into the half that fell further."""
    value = functools.cache(measure)
    low, high = 0, length
    while high - low > 1:
        middle = (low + high) // 2
        first, second, third = value(low), value(middle), value(high)
        low, high = (low, middle) if first - second >= second - third else (middle, high)
    return high


def git_bisect(length: int, measure: Callable[[int], float], repeats: int = 5) -> int:
    """`git bisect run` with a script that holds the mean of five runs against the midpoint of the two ends."""

    def value(position: int) -> float:
        return statistics.fmean(measure(position) for _ in range(repeats))

    low, high = 0, length
    threshold = (value(low) + value(high)) / 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if value(middle) < threshold else (middle, high)
    return high
