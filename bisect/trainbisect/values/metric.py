"""Metrics, and the values that they take."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeGuard

from trainbisect.values.quantity import Quantity, meaning_of


class Direction(Enum):
    HIGHER_IS_BETTER = "higher"
    LOWER_IS_BETTER = "lower"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Metric:
    name: str
    direction: Direction = Direction.UNKNOWN
    unit: str = ""
    # True for timings and memory, False where every run gives the same value, None where only the data can tell.
    noisy: bool | None = None
    # The relative worsening that fails a gate; None for a metric that no gate judges.
    tolerance: float | None = None
    direction_reason: str = field(default="", compare=False)  # such as 'its name has "loss"'
    # Counts the releases of the tool that changed what it means. Each starts a new series in the stored results.
    version: int = field(default=1, compare=False)
    # Where set, a gate may pass once it has ruled out this larger worsening, unless the tolerance seems to be exceeded.
    loose_tolerance: float | None = field(default=None, compare=False)


class FailureKind(Enum):
    CRASH = "crash"
    TIMEOUT = "timeout"
    KILLED = "killed"  # by a signal: out of memory, or a native crash
    NO_METRIC = "no-metric"  # it ended well but did not give this metric
    SETUP = "setup"  # a dependency is missing or refused
    UNAVAILABLE = "unavailable"  # the device, precision or model does not exist there


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    signature: str  # equal for the same error at different revisions
    detail: str = ""
    log: str | None = None  # the file that holds the run's output
    dependency_involved: bool = False  # other versions of the dependencies might not fail
    message: str = ""  # the error as it was printed, where the signature leaves out paths and numbers
    next_step: str = ""  # what to do about something that is unavailable

    @staticmethod
    def unavailable(cause: str, next_step: str = "") -> "Failure":
        signature = "; ".join(filter(None, [cause, next_step]))
        return Failure(FailureKind.UNAVAILABLE, signature, message=cause, next_step=next_step)

    @property
    def text(self) -> str:
        return self.signature if self.next_step else self.message or self.signature

    @property
    def details(self) -> list[str]:
        """For an error's message: the last lines of output, and where the rest is."""
        last_lines = self.detail.splitlines()[-5:]
        return [*(f"| {line}" for line in last_lines), *([f"its output is in {self.log}"] if self.log else [])]

    @property
    def is_evidence(self) -> bool:
        """Whether this says something about the revision's code, and so may be what changed."""
        return self.kind in (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.KILLED)


Value = float | Failure  # NaN and infinities are values
FINITE = "finite"  # the kind of every finite number


def metric_from_name(name: str, unit: str = "") -> Metric:
    """What a name and its printed unit tell: the direction, and whether the metric is bound to be noisy."""
    meaning = meaning_of(name, unit)
    if meaning.quantity is None or not meaning.is_sure:
        direction = Direction.UNKNOWN
    elif meaning.quantity in (Quantity.RATE, Quantity.SCORE):
        direction = Direction.HIGHER_IS_BETTER
    else:
        direction = Direction.LOWER_IS_BETTER
    noisy = meaning.quantity in (Quantity.TIME, Quantity.RATE, Quantity.MEMORY)
    unit = unit or ("bytes" if meaning.quantity is Quantity.MEMORY and name.endswith("_bytes") else "")
    return Metric(name, direction, unit, noisy=noisy or None, direction_reason=meaning.reason)


def is_speed(name: str, unit: str = "") -> bool:
    meaning = meaning_of(name, unit)
    return meaning.is_sure and meaning.quantity in (Quantity.TIME, Quantity.RATE)


def is_cost(metric: Metric) -> bool:
    """Whether it is a time, a speed or an amount of memory."""
    return meaning_of(metric.name, metric.unit).quantity in (Quantity.TIME, Quantity.RATE, Quantity.MEMORY)


def is_varying_cost(metric: Metric) -> bool:
    """A cost that depends on how its process was started. One that is declared exact is a count."""
    return is_cost(metric) and metric.noisy is not False


def is_number(value: Value | None) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def is_broken(value: Value) -> bool:
    """Whether the revision's code failed, ended without the metric, or gave a value that is not finite."""
    if isinstance(value, Failure):
        return value.is_evidence or value.kind is FailureKind.NO_METRIC
    return not math.isfinite(value)


def finite(values: Iterable[Value]) -> list[float]:
    return [float(value) for value in values if is_number(value)]


def kind_of(value: Value) -> str:
    """Equal for all finite numbers, and otherwise only for the same non-finite value or the same error."""
    if isinstance(value, Failure):
        return f"{value.kind.value}: {value.signature}"
    return FINITE if math.isfinite(value) else str(float(value))


def deciding(metrics: Sequence[Metric]) -> list[Metric]:
    """Those that a comparison waits for: the ones with a tolerance, or all if none has one."""
    return [metric for metric in metrics if metric.tolerance is not None] or list(metrics)
