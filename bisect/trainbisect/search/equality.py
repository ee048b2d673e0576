"""When two values count as the same, and how often a value must repeat to be believed."""

import math
from collections.abc import Iterable

from trainbisect.values.metric import Failure, Value, finite, kind_of

# A float32 sum taken in another order moves by about 1e-6; ten times that is still no change.
JITTER = 1e-5
_ZERO = 1e-12  # what is left of a float64 difference that should have cancelled
_FEW_EXAMPLES = 100
_FOURTH_DECIMAL = 5e-5


def same(before: Value, after: Value, min_effect: float = 0.0) -> bool:
    """Whether they differ by no more than jitter, or by less than `min_effect` of the first."""
    if len(pair := finite([before, after])) < 2:
        return kind_of(before) == kind_of(after)
    first, second = pair
    if math.isclose(first, second, rel_tol=JITTER, abs_tol=_ZERO):
        return True
    return abs(second - first) < min_effect * abs(first) * (1 - JITTER)


def last_digit(values: Iterable[float]) -> float:
    """The unit that these values seem to be rounded to: 1, 0.1, 0.01 and so on, or 0 for none."""
    numbers = list(values)
    return next((10.0**-n for n in range(7) if all(round(number, n) == number for number in numbers)), 0.0)


def repeats_needed(before: Value, after: Value, noisy: bool | None) -> int:
    """How many runs of each of two revisions must agree before their difference is more than a fluke."""
    if isinstance(before, Failure) or isinstance(after, Failure):
        return 5  # an error that strikes by chance, however often, passes this at most once in 1,024 tries
    if noisy is False:
        return 2
    if len(pair := finite([before, after])) < 2:
        return 3  # a run can diverge by chance, though less often than it crashes by chance
    # Rounded noise often repeats, and what it does then is to flip the last digit.
    return 5 if abs(pair[1] - pair[0]) < 1.5 * last_digit(pair) or _are_scores(pair) else 2


def _are_scores(values: list[float]) -> bool:
    """Whether they look like shares of a few examples, as an accuracy is. Those often repeat in spite of noise."""
    return all(0 <= value <= 1 for value in values) and any(
        all(abs(value - round(value * examples) / examples) < _FOURTH_DECIMAL for value in values)
        for examples in range(1, _FEW_EXAMPLES + 1)
    )
