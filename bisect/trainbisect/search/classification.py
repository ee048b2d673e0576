"""Whether one revision's readings look like a known good value or a known bad one."""

import math
import statistics
from collections.abc import Sequence
from enum import Enum

from trainbisect.search.equality import same
from trainbisect.values.metric import FINITE, Value, finite, kind_of

MOST_READINGS = 9  # past this, `classify` never asks for another
# Student's t at 99%, one-sided, for 3 to 9 readings.
_T_99 = {3: 6.96, 4: 4.54, 5: 3.75, 6: 3.36, 7: 3.14, 8: 3.00, 9: 2.90}
# Places run from 0 at the good value to 1 at the bad one.
_SPOT_ON = 0.002  # a noisy reading lands this near the wrong value less than once in 500; four digits typed in do
_NEAR = 0.25
_THIRD_LEVEL = 0.1  # this near halfway, a steady value is neither
_DWARFS_NOISE = math.log(4)  # to get near the other value, a run would have to be nearly three times off


class Classification(Enum):
    GOOD = "good"
    BAD = "bad"
    NEITHER = "neither"  # it cannot be told, and another run would not help
    UNSURE = "unsure"  # measure again


def classify(values: Sequence[Value], good: float, bad: float) -> Classification:
    """Call with the readings so far, and with one more for as long as the answer is UNSURE.

    `good` and `bad` may be NaN or infinite. A failed run resembles neither.
    """
    if same(good, bad):
        return Classification.NEITHER
    if not values:
        return Classification.UNSURE
    if kind_of(good) != FINITE or kind_of(bad) != FINITE:
        seen = {kind_of(value) for value in values} & {kind_of(good), kind_of(bad)}
        if len(seen) != 1:
            return Classification.NEITHER
        return Classification.GOOD if kind_of(good) in seen else Classification.BAD
    numbers = finite(values)
    if not numbers:
        return Classification.NEITHER
    classification = _by_place(numbers[:MOST_READINGS], good, bad)
    return (
        Classification.NEITHER
        if classification is Classification.UNSURE and len(values) >= MOST_READINGS
        else classification
    )


def _by_place(numbers: list[float], good: float, bad: float) -> Classification:
    logs = min(good, bad, *numbers) > 0
    start, end, *points = (math.log(number) if logs else number for number in (good, bad, *numbers))
    places = [(point - start) / (end - start) for point in points]
    lean = statistics.fmean(places) - 0.5
    nearer = Classification.BAD if lean > 0 else Classification.GOOD
    if all(abs(place - (lean > 0)) <= _SPOT_ON for place in places):
        return nearer
    all_near = all(math.copysign(1, lean) * (place - 0.5) >= 0.5 - _NEAR for place in places)
    if logs and abs(end - start) >= _DWARFS_NOISE and all_near:
        return nearer
    if len(places) not in _T_99:
        return Classification.UNSURE
    # A machine that is slow for a while looks steady, so a lean must be large as well as significant.
    error = statistics.stdev(places) / math.sqrt(len(places))
    if abs(lean) > max(_THIRD_LEVEL, _T_99[len(places)] * error):
        return nearer
    return Classification.NEITHER if all(same(numbers[0], number) for number in numbers) else Classification.UNSURE
