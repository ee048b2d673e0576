"""How values are spelled in JSON and for people."""

import math

from trainbisect.values.metric import Failure, Value


def to_json(value: Value) -> float | str:
    """JSON has no NaN or infinity, so those and failures are strings."""
    if isinstance(value, Failure):
        return "failed"
    return float(value) if math.isfinite(value) else str(float(value))


def to_text(value: Value, digits: int = 4) -> str:
    if isinstance(value, Failure):
        return "failed"
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if 10**digits <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def change_to_text(before: Value, after: Value) -> str:
    """`before → after`, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(4, 13) if to_text(before, n) != to_text(after, n)), 4)
    return f"{to_text(before, digits)} → {to_text(after, digits)}"
