"""Metrics, and the values that they take."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeGuard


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
    def is_evidence(self) -> bool:
        """Whether this says something about the revision's code, and so may be what changed."""
        return self.kind in (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.KILLED)


Value = float | Failure  # NaN and infinities are values
FINITE = "finite"  # the kind of every finite number

_RATE = r"per_(?:s|sec|second|min|minute)|(?:it|iters?|samples|tokens|steps|images)_(?:s|sec)|throughput|speed|tps|fps"
_HIGHER = rf"{_RATE}|speedup|tflops|mfu|loss_scale|accuracy|acc|f1|bleu|rouge\w*|recall|precision|auc|score|reward"
_TIME = r"time|timeraw|runtime|seconds|secs?|s|ms|us|ns|latency|duration|elapsed"
_MEMORY = r"mem|peakmem|memory|rss|bytes|[kmg]i?b"
_LOWER = rf"{_TIME}|{_MEMORY}|loss|perplexity|ppl|errors?|wer|cer|nonfinite|compilations|mixed_matmuls|matmul_bits"


def metric_from_name(name: str, unit: str = "") -> Metric:
    """What a name alone tells: its direction, and whether it is bound to be noisy."""
    if _mentions(name, _HIGHER):
        direction = Direction.HIGHER_IS_BETTER
    else:
        direction = Direction.LOWER_IS_BETTER if _mentions(name, _LOWER) else Direction.UNKNOWN
    return Metric(name, direction, unit, noisy=True if _mentions(name, f"{_RATE}|{_TIME}|{_MEMORY}") else None)


def is_speed(name: str, unit: str = "") -> bool:
    return _mentions(name, f"{_RATE}|{_TIME}") and not _mentions(name, _MEMORY)


def _mentions(name: str, pattern: str) -> bool:
    words = "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name).lower()))
    return re.search(rf"(?:^|_)(?:{pattern})(?:_|$)", words) is not None


def nearest_name(name: str, known: Sequence[str]) -> str:
    return difflib.get_close_matches(name, known, n=1, cutoff=0)[0]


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
