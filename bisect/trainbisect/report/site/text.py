"""Values, dates and names as the site spells them."""

import hashlib
import math
import re
from datetime import datetime

from trainbisect.base.formatting import percent, scaled_unit, size_text
from trainbisect.report.values import change_to_text, quantity, to_text
from trainbisect.values.change import smallest_step
from trainbisect.values.metric import Failure, Value, is_number, kind_of
from trainbisect.values.series import SeriesChange


def movement(before: Value, after: Value, unit: str = "") -> tuple[str, str]:
    """`before → after`, and the unit where the two share one."""
    if not (is_number(before) and is_number(after)):
        return f"{quantity(before, unit)} → {quantity(after, unit)}", ""
    divisor, shared = scaled_unit(unit, before, after)
    if before and after and scaled_unit(unit, before) != scaled_unit(unit, after):
        return f"{quantity(before, unit)} → {quantity(after, unit)}", ""
    return change_to_text(before / divisor, after / divisor), shared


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
    return percent(ratio - 1, signed=True).replace("-", "−")


def has_moved_on(step: SeriesChange, now: Value | None) -> bool:
    """Whether the series stands so far from where the step left it that the step alone would mislead."""
    if now is None or not (is_number(now) and is_number(step.after) and is_number(step.before)):
        return now is not None and kind_of(now) != kind_of(step.after)
    least = min(abs(step.after - step.before) / 4, smallest_step(step.series.metric.noisy) * abs(step.after))
    return abs(now - step.after) > least


def machine_fact(name: str, value: str) -> str:
    """Older versions of asv give the memory in kB, and newer ones in bytes, which come in whole pages."""
    if name != "ram" or not re.fullmatch(r"[0-9]{1,20}", value):
        return value
    number = int(value)
    return size_text(number if number >= 2**29 and number % 4096 == 0 else number * 1024)


def day(date: datetime) -> str:
    return f"{date.day} {date:%b %Y}"


def slug(name: str, *identity: object) -> str:
    """A file name or anchor. The digest keeps apart names that differ only in case or punctuation."""
    digest = hashlib.sha256(ascii((name, identity)).encode()).hexdigest()[:8]
    return "-".join([*re.findall(r"[a-z0-9]+", name.lower()[-60:]), digest])
