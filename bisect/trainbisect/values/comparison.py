"""How one metric differs between a base and a head revision."""

from dataclasses import dataclass
from enum import Enum

from trainbisect.values.metric import Metric, Value


class Outcome(Enum):
    SAME = "same"  # a worsening beyond the tolerance is ruled out
    BETTER = "better"
    WORSE = "worse"
    CHANGED = "changed"  # the metric has no known direction
    BROKEN = "broken"  # the head began to fail, or to give a value that is not finite
    FIXED = "fixed"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    base: Value
    head: Value
    change: float | None  # (head - base) / |base|; None where a side is no finite number, or the base is zero
    interval: tuple[float, float] | None  # of the change; a single point for a metric that repeats exactly
    outcome: Outcome
    runs: int  # of both sides together
    reason: str = ""  # why it is unclear, in a user's words
