"""Values, dates and names as the site spells them."""

import hashlib
import math
import re
from datetime import datetime, timedelta

from trainbisect.values.encoding import change_to_text, to_text
from trainbisect.values.metric import Failure, Value

_SCALES = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
}


def is_number(value: Value | None) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def scale(unit: str, *values: Value) -> tuple[float, str]:
    """The divisor and the unit in which these values read best."""
    largest = max((abs(value) for value in values if not isinstance(value, Failure) and is_number(value)), default=0)
    scales = _SCALES.get(unit, ((1.0, unit),))
    return next((each for each in scales if largest >= each[0]), scales[-1]) if largest else (1.0, unit)


def quantity(value: Value, unit: str = "") -> str:
    if isinstance(value, Failure) or not is_number(value):
        return to_text(value)
    divisor, unit = scale(unit, value)
    return f"{to_text(value / divisor)} {unit}".strip()


def movement(before: Value, after: Value, unit: str = "") -> tuple[str, str]:
    """`before → after`, and the unit where the two share one."""
    if isinstance(before, Failure) or isinstance(after, Failure) or not (is_number(before) and is_number(after)):
        return f"{quantity(before, unit)} → {quantity(after, unit)}", ""
    divisor, unit = scale(unit, before, after)
    return change_to_text(before / divisor, after / divisor), unit


def relative(before: Value, after: Value) -> str:
    """Such as "−30%" or "4× higher"; empty where a ratio says nothing."""
    if isinstance(before, Failure) or isinstance(after, Failure) or before <= 0 or after <= 0:
        return ""
    ratio = after / before
    if not math.isfinite(ratio) or ratio == 0:
        return ""
    if not 1 / 3 < ratio < 3:
        factor = f"{to_text(max(ratio, 1 / ratio), 2)}× {'higher' if ratio > 1 else 'lower'}"
        return "" if 1 in (before, after) else factor  # which would only repeat the other value
    return f"{ratio - 1:+.{0 if abs(ratio - 1) >= 0.1 else 1}%}".replace("-", "−")


def day(date: datetime) -> str:
    return f"{date.day} {date:%b %Y}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    for length, name in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * length:
            return count(round(seconds / length), name)
    return count(round(seconds), "second")


def confidence(probability: float) -> str:
    """Rounded down, so that it never claims more than the search did."""
    return f"{math.floor(min(probability, 0.999) * 1000 + 1e-6) / 10:g}%" if probability >= 0 else "unknown"


def slug(name: str, *identity: object) -> str:
    """A file name or anchor. The digest keeps apart names that differ only in case or punctuation."""
    digest = hashlib.sha256(ascii((name, identity)).encode()).hexdigest()[:8]
    return "-".join([*re.findall(r"[a-z0-9]+", name.lower()[-60:]), digest])


def web_address(url: str | None) -> str | None:
    """Only a web address becomes a link, since `javascript:` would run, and never one with a password in it."""
    return url if url and re.match(r"https?://[^/@\s]+(/|$)", url) else None
