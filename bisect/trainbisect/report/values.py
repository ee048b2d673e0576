"""A metric's value, which may be a failure, as reports spell it."""

from trainbisect.base.codec import encode
from trainbisect.base.formatting import number_text, scaled_unit
from trainbisect.values.metric import Failure, Value, is_number


def to_json(value: Value) -> object:
    return "failed" if isinstance(value, Failure) else encode(float(value))


def to_text(value: Value, digits: int = 4) -> str:
    return "failed" if isinstance(value, Failure) else number_text(value, digits)


def quantity(value: Value, unit: str = "") -> str:
    if not is_number(value):
        return to_text(value)
    divisor, unit = scaled_unit(unit, value)
    return f"{number_text(value / divisor)} {unit}".strip()


def told_apart(before: Value, after: Value) -> tuple[str, str]:
    """The two with as many digits as it takes to show that they differ."""
    digits = next((n for n in range(4, 13) if to_text(before, n) != to_text(after, n)), 4)
    return to_text(before, digits), to_text(after, digits)


def change_to_text(before: Value, after: Value) -> str:
    return " → ".join(told_apart(before, after))
