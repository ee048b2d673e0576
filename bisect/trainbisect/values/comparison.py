"""How one metric differs between a base and a head revision."""

from dataclasses import dataclass

from trainbisect.values.change import Outcome
from trainbisect.values.metric import Metric, Value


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
