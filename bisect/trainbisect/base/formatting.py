"""Numbers, sizes, durations and lists as reports spell them."""

import math
from collections.abc import Iterable

_UNITS = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "bytes": ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
    "FLOP": ((1e15, "PFLOP"), (1e12, "TFLOP"), (1e9, "GFLOP"), (1e6, "MFLOP"), (1.0, "FLOP")),
}


def number_text(number: float, digits: int = 4) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else str(number)
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"


def scaled_unit(unit: str, *numbers: float) -> tuple[float, str]:
    """The divisor and the unit in which these finite numbers read best, such as (0.001, "ms")."""
    largest, units = max(map(abs, numbers), default=0), _UNITS.get(unit, ((1.0, unit),))
    return next((each for each in units if largest >= each[0]), units[-1]) if largest else (1.0, unit)


def quantities_text(unit: str, *numbers: float) -> list[str]:
    """Each in the unit that suits it, such as "1.5 ms". Zero needs none."""
    scaled = ((number, *scaled_unit(unit, number)) for number in numbers)
    return [
        f"{number_text(number / divisor, 3 + (number / divisor >= 999.5))} {name}" if number else "0"
        for number, divisor, name in scaled
    ]


def size_text(size: float) -> str:
    """For the size of a disk, a cache or a machine's memory."""
    divisor, unit = scaled_unit("bytes", max(size, 2**20))
    return f"{size / divisor:.1f} {unit}"


def duration_text(seconds: float) -> str:
    if seconds < 6000:
        return f"{max(seconds, 0):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 2 * 86400 else counted(round(seconds / 86400), "day")


def percent(part: float, signed: bool = False) -> str:
    digits = ".0f" if abs(part) >= 0.1 else ".2g"
    return f"{part * 100:{'+' if signed else ''}{digits}}%"


def precise_change(part: float) -> str:
    """For a table, where a change is read against its interval."""
    if part >= 10:
        return f"×{number_text(1 + part)}"
    return f"{part:+.1%}" if abs(part) >= 0.0005 else "0%" if abs(part) < 1e-10 else f"{part:+.3%}"


def confidence_text(probability: float) -> str:
    """Rounded down and never to 100%, so that it claims no more than the search did."""
    return f"{math.floor(min(probability, 0.999) * 1000 + 1e-6) / 10:g}%" if probability >= 0 else "unknown"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 20) -> str:
    shown = list(items)
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
