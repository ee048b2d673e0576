"""Whether the first few steps of a run already show a change of speed, so that runs that only steer can end there."""

import math
import statistics
from collections.abc import Sequence

from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Value, finite
from trainbisect_probe.steps.clock import WARM_UP_STEPS

_STEADY_STEPS = 6
_LEAST_CHANGE = math.log(1.5)  # a smaller one needs the precision of whole runs
_MOST_DRIFT = math.log(1.1)  # of the first steps from the whole run; any more, and the run changes as it goes


def steps_that_answer(ends: Sequence[Measurement], metric: str) -> int | None:
    """None where the runs must be whole. Only a metric that the probe times has a value for each step."""
    wholes, each_step = finite(end.value(metric) for end in ends), [end.samples(metric) for end in ends]
    if len(wholes) < 2 or not _is_large(*wholes[:2]) or min(map(len, each_step)) < 2 * _STEADY_STEPS:
        return None
    starts = [statistics.median(steps[:_STEADY_STEPS]) for steps in each_step]
    drifts = (abs(math.log(start / whole)) for start, whole in zip(starts, wholes, strict=True))
    return WARM_UP_STEPS + _STEADY_STEPS if min(starts) > 0 and max(drifts) <= _MOST_DRIFT else None


def _is_large(before: Value, after: Value) -> bool:
    values = finite((before, after))
    return len(values) == 2 and min(values) > 0 and math.log(max(values) / min(values)) >= _LEAST_CHANGE
