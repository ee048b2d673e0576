"""A metric's value, which may be a failure, as reports spell it."""

from dataclasses import dataclass
from typing import Any, Literal

from trainbisect.base.codec import encode
from trainbisect.base.formatting import number_text, scaled_unit
from trainbisect.values.metric import Failure, Metric, Value, finite, is_number

JsonNumber = float | str  # a string is "nan", "inf", "-inf" or "failed"


def to_json(value: Value) -> JsonNumber:
    return "failed" if isinstance(value, Failure) else encode(float(value))


def to_text(value: Value, digits: int = 4) -> str:
    return "failed" if isinstance(value, Failure) else number_text(value, digits)


def quantity(value: Value, unit: str = "") -> str:
    if not is_number(value):
        return to_text(value)
    divisor, unit = scaled_unit(unit, value)
    return with_unit(number_text(value / divisor), unit)


def with_unit(number: str, unit: str) -> str:
    return f"{number}{unit}" if unit in ("", "%") else f"{number} {unit}"


@dataclass(frozen=True)
class MetricFields:
    """The fields that every JSON report has for a metric."""

    metric: str
    unit: str | None
    direction: Literal["higher", "lower", "unknown"]
    direction_reason: str | None


def about_metric(metric: Metric) -> dict[str, Any]:
    return vars(MetricFields(metric.name, metric.unit or None, metric.direction.value, metric.direction_reason or None))


def told_apart(before: Value, after: Value) -> tuple[str, str]:
    """The two with as many digits as it takes to show that they differ."""
    digits = next((n for n in range(4, 11) if to_text(before, n) != to_text(after, n)), 4)
    return to_text(before, digits), to_text(after, digits)


def pair_with_unit(before: Value, after: Value, unit: str) -> tuple[str, str]:
    """Each finite one with the unit, which is the same for both."""
    divisor, unit = scaled_unit(unit, *finite([before, after]))
    values = [value / divisor if is_number(value) else value for value in (before, after)]
    texts = zip(told_apart(*values), values, strict=True)
    first, second = (with_unit(text, unit if is_number(value) else "") for text, value in texts)
    return first, second


def change_to_text(before: Value, after: Value) -> str:
    return " → ".join(told_apart(before, after))
