"""Reading one number as people print it."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Number:
    value: float
    resolution: float | None  # the unit of the last digit; None for NaN and infinity
    unit: str = ""
    is_clock: bool = False  # written with colons, so perhaps a time of day


@dataclass(frozen=True)
class Unclear:
    reason: str
    # Dates, versions and hashes are no cause for a message, unless they displace a metric's earlier value.
    is_numeric: bool = True


# Every repetition in this file is bounded, which keeps reading linear whatever is printed.
_WRAPPER = r"(?:\w{1,12}\.){0,2}(?:[Tt]ensor|[Aa]rray|DeviceArray|Decimal|b?float\d{0,3}|u?int\d{0,2})\(\[{0,3} {0,3}"
OPENING = rf"(?P<wrapper>{_WRAPPER})?[\"']?[~≈]?(?=[-+−]?\.?[0-9]|[-+]?(?i:nan|inf)|(?i:none|null|n/a))"

_GROUP_MARKS = "_'’\u00a0\u2009\u202f"  # noqa: RUF001
_DIGITS = re.compile(
    rf"(?P<sign>[-+−]?)(?P<digits>\.?[0-9]{{1,400}}(?:[.,{_GROUP_MARKS}\ufffd][0-9]{{1,400}}){{0,8}})"
    r"(?:\.(?=[eE][-+]?[0-9]))?(?:[eE](?P<exponent>[-+−]?[0-9]{1,3}))?"
)
_NOT_FINITE = re.compile(r"(?i)[-+]?(?:nan|inf(?:inity)?)(?![\w/]|[-.]\w)")
_CLOCK = re.compile(
    r"(?:([0-9]{1,4}) days?, )?([0-9]{1,4}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,9})?)(?![0-9]|[:,][0-9])"
)
_SHORT_CLOCK = re.compile(r"[0-9]{1,3}:[0-5][0-9](?:\.[0-9]{1,9})?(?![0-9:])")
_SPELLED_DURATION = re.compile(
    r"(?:([0-9]{1,4})h ?)?(?:([0-9]{1,4})m(?:in)? ?)?(?:([0-9]{1,2}(?:\.[0-9]{1,9})?)s(?:ec)?)?(?<=[ms nc])"
)
_UNIT = re.compile(
    r" ?(?:%|(?:[^\W\d_]{1,12}/[^\W\d_]{1,12}(?:/[^\W\d_]{1,12})?|[num\u00b5\u03bc]?s(?:ecs?)?|(?:milli|micro)?seconds?"
    r"|min(?:ute)?s?|h(?:ou)?rs?|[hmx×KkMGT]|(?i:[kmgt]?i?b|bytes|fps|[gt]flop?s?)|[GT]F|[kMG]?Hz|W)(?!\w| {0,40}[:=]))"
)
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}
_GOES_ON = re.compile(r"\w|[-.:+][0-9]|/[0-9]{1,4}/[0-9]|\.[A-Za-z]{1,5}[0-9]| ?%\|")
_MAYBE_SPACED_GROUP = re.compile(r" [0-9]{3}(?![0-9%/:])")
_WRAPPER_END = re.compile(r"\.?[\"']?\]{0,3}(?:\)|, ?[a-z_]{1,20}=[^)\n]{0,200}\))")


def read_number(text: str, start: int, is_wrapped: bool) -> tuple[Number | Unclear, int]:
    number, end = _read_special(text, start) or _read_digits(text, start)
    if not is_wrapped:
        return number, end
    if closing := _WRAPPER_END.match(text, end):
        return number, closing.end()
    return Unclear("is not a single number", is_numeric=False), end


def _read_special(text: str, start: int) -> tuple[Number | Unclear, int] | None:
    if match := _NOT_FINITE.match(text, start):
        return Number(float(match[0]), None), match.end()
    if match := _CLOCK.match(text, start):
        days, hours, minutes, seconds = match.groups("0")
        total = ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(seconds)
        return Number(total, _last_digit(seconds), "s", is_clock=True), match.end()
    if match := _SHORT_CLOCK.match(text, start):
        return Unclear("could be hours and minutes, or minutes and seconds: print seconds"), match.end()
    if (match := _SPELLED_DURATION.match(text, start)) and match.groups().count(None) < 2:
        hours, minutes, seconds = match.groups("0")
        total = (int(hours) * 60 + int(minutes)) * 60 + float(seconds)
        return Number(total, _last_digit(seconds) if match[3] else 60.0, "s"), match.end()
    return None


def _read_digits(text: str, start: int) -> tuple[Number | Unclear, int]:
    match = _DIGITS.match(text, start)
    if match is None:
        return Unclear("is not a number", is_numeric=False), start
    end = match.end()
    unit = _UNIT.match(text, end)
    if _GOES_ON.match(text, end) and (unit is None or "%" in unit[0]):
        return Unclear("is not a number", is_numeric=False), end
    digits = _without_grouping(match["digits"])
    if isinstance(digits, Unclear):
        return digits, end
    if digits.isdigit() and len(digits) <= 3 and (group := _MAYBE_SPACED_GROUP.match(text, end)):
        return Unclear("could be one number or two: print it without spaces"), group.end()
    exponent = int((match["exponent"] or "0").replace("−", "-"))
    value = float(f"{match['sign'].replace('−', '-')}{digits}e{exponent}")
    resolution = _last_digit(digits, exponent)
    if unit is None:
        return Number(value, resolution), end
    # Scripts that shorten numbers print 950 at one revision and 1.1k at the next.
    if scale := _SCALES.get(unit[0]):
        return Number(value * scale, resolution * scale), unit.end()
    return Number(value, resolution, unit[0].strip()), unit.end()


def _without_grouping(digits: str) -> str | Unclear:
    if digits.replace(".", "", 1).isdigit():
        return digits
    if re.fullmatch(rf"[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS}][0-9]{{3}})+(?:[.,][0-9]+)?", digits):
        return re.sub(f"[{_GROUP_MARKS}]", "", digits).replace(",", ".")
    # A second comma, or a point after it, shows that the comma groups digits; a comma after a point, the reverse.
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:(?:,[0-9]{3}){2,}|(?:,[0-9]{3})+\.[0-9]+)", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+,[0-9]+", digits):
        return digits.replace(".", "").replace(",", ".")
    if re.fullmatch(r"[0-9]+,[0-9]+", digits):
        other = digits.replace(",", "") if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", digits) else "two numbers"
        return Unclear(f"could be {digits.replace(',', '.')} or {other}: print it without a comma")
    return Unclear(
        "is not a single number: print it without separators", is_numeric="," in digits or "\ufffd" in digits
    )


def _last_digit(digits: str, exponent: int = 0) -> float:
    return float(f"1e{exponent - len(digits.partition('.')[2])}")
