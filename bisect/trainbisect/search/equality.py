"""When two values count as the same."""

import math
from collections.abc import Iterable

from trainbisect.search.thresholds import JITTER, ZERO
from trainbisect.values.metric import Value, finite, kind_of


def same(before: Value, after: Value, min_effect: float = 0.0) -> bool:
    """Whether they differ by no more than jitter, or by less than `min_effect` of the first."""
    if len(pair := finite([before, after])) < 2:
        return kind_of(before) == kind_of(after)
    first, second = pair
    if math.isclose(first, second, rel_tol=JITTER, abs_tol=ZERO):
        return True
    return abs(second - first) < min_effect * abs(first) * (1 - JITTER)


def last_digit(values: Iterable[float]) -> float:
    """The unit that these values seem to be rounded to: 1, 0.1, 0.01 and so on, or 0 for none."""
    numbers = list(values)
    return next((10.0**-n for n in range(7) if all(round(number, n) == number for number in numbers)), 0.0)
