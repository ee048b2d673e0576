"""Reading one number as people print it."""

import re
from dataclasses import dataclass, replace

from trainbisect.values.units import TIME_UNIT, convert, read_unit


@dataclass(frozen=True)
class Number:
    value: float
    resolution: float | None  # the unit of the last digit; None for NaN and infinity
    unit: str = ""
    is_clock: bool = False  # written with colons, so perhaps a time of day
    out_of: float | None = None  # the 10 of "3/10"

    def in_unit(self, unit: str) -> "Number | None":
        value = convert(self.value, self.unit, unit)
        if value is None:
            return None
        # The last digit keeps its size relative to the value, also where a rate turns into a time.
        factor = abs(value / self.value) if self.value else convert(1.0, self.unit, unit) or 1.0
        return Number(value, self.resolution and float(f"{self.resolution * factor:.12g}"), unit)

    def as_share(self) -> "Number":
        """0.3 for "3/10"."""
        if not self.out_of or self.resolution is None:
            return self
        return Number(self.value / self.out_of, self.resolution / self.out_of)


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
_DURATION_PART = re.compile(
    rf"(?:,? and |,? |:)?([0-9]{{1,4}}(?:\.[0-9]{{1,9}})?) ?({TIME_UNIT}|[dm])(?![^\W\d]|/| {{0,40}}=| {{0,40}}:(?!\d))"
)
_WORD = r"[^\W\d_]{1,12}"
# In "loss 2.5 tok/s 900", what looks like a unit is the name of the next number.
_NO_NAME = r"(?! {1,8}[0-9][0-9.,]{0,20}(?: {0,8}(?:$|[|;])|, | {2}| [a-z_]{2,20}[ :=]))"
_UNIT = re.compile(
    rf" ?%|(?:(?: ?(?:{TIME_UNIT})(?: per | / ){_WORD}| ?{_WORD}(?: per | / )(?:{TIME_UNIT}))(?: per {_WORD})?"
    rf"|(?:{_WORD})?/(?:{TIME_UNIT})|{_WORD}(?:/{_WORD}){{1,2}}| {_WORD}(?:/{_WORD}){{1,2}}{_NO_NAME}"
    rf"|(?i:fps|[kmgtp]?flop?s?)| (?i:fps|[kmgtp]?flop?s?){_NO_NAME}"
    rf"| ?(?:{TIME_UNIT}|[KMGT]i|[mx×KkMGT]|(?i:[kmgt]?i?b|bytes)|[GT]F|[kMG]?Hz|W))(?!\w|/[^\W\d]| {{0,40}}[:=])"
)
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_OUT_OF = re.compile(r" ?/ {0,8}([0-9]{1,15})(?![\w/]|[.,][0-9])")
_GOES_ON = re.compile(r"\w|[-.:+][0-9]|/[0-9]{1,4}/[0-9]|\.[A-Za-z]{1,5}[0-9]| ?%\|")
_MAYBE_SPACED_GROUP = re.compile(r" [0-9]{3}(?![0-9%/:])")
_WRAPPER_END = re.compile(r"\.?[\"']?\]{0,3}(?:\)|, ?[a-z_]{1,20}=[^)\n]{0,200}\))")
_OPENING = re.compile(OPENING)


def parse_value(text: str) -> Number | None:
    """The number that is the whole of this text. None for anything else, and for "1,234", which has two readings."""
    text = text.strip()
    opening = _OPENING.match(text)
    if opening is None:
        return None
    number, end = read_number(text, opening.end(), is_wrapped=opening["wrapper"] is not None)
    if isinstance(number, Unclear):
        return None
    if number.out_of and _OUT_OF.fullmatch(text, end):
        return number.as_share()
    return number if text[end:] in ("", ".", '"', "'") else None


def read_number(text: str, start: int, is_wrapped: bool, commas_group: bool = False) -> tuple[Number | Unclear, int]:
    """The number that starts here, and where it ends. With `commas_group`, "1,234" is known to be 1234."""
    number, end = _read_special(text, start) or _read_digits(text, start, commas_group)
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
    return _read_duration(text, start)


def _read_duration(text: str, start: int) -> tuple[Number, int] | None:
    """Two or more parts in ever smaller units, as in "2 min 5 s"."""
    parts: list[tuple[str, float]] = []
    end = start
    while match := _DURATION_PART.match(text, end):
        seconds = read_unit({"d": "day", "m": "min"}.get(match[2], match[2])).size
        # "3 s, 20 ms" is a list, and so is anything after a fraction.
        if parts and (seconds >= parts[-1][1] or "." in parts[-1][0] or (seconds < 1 and "," in match[0])):
            break
        parts.append((match[1], seconds))
        end = match.end()
    if len(parts) < 2:
        return None
    total = sum(float(digits) * seconds for digits, seconds in parts)
    return Number(total, _last_digit(parts[-1][0]) * parts[-1][1], "s"), end


def _read_digits(text: str, start: int, commas_group: bool) -> tuple[Number | Unclear, int]:
    match = _DIGITS.match(text, start)
    if match is None:
        return Unclear("is not a number", is_numeric=False), start
    end = match.end()
    unit = _UNIT.match(text, end)
    if _GOES_ON.match(text, end) and (unit is None or "%" in unit[0]):
        return Unclear("is not a number", is_numeric=False), end
    digits = _without_grouping(match["digits"], commas_group)
    if isinstance(digits, Unclear):
        return digits, end
    if digits.isdigit() and len(digits) <= 3 and (group := _MAYBE_SPACED_GROUP.match(text, end)):
        return Unclear("could be one number or two: print it without spaces"), group.end()
    exponent = int((match["exponent"] or "0").replace("−", "-"))
    value = float(f"{match['sign'].replace('−', '-')}{digits}e{exponent}")
    number = Number(value, _last_digit(digits, exponent))
    if unit is None:
        out_of = _OUT_OF.match(text, end)
        return replace(number, out_of=float(out_of[1])) if out_of else number, end
    # Scripts that shorten numbers print 950 at one revision and 1.1k at the next.
    if scale := _SCALES.get(unit[0]):
        number = Number(value * scale, _last_digit(digits, exponent) * scale)
        if not (text.startswith(" ", unit.end()) and (after := _UNIT.match(text, unit.end()))):
            return number, unit.end()
        unit = after
    return Number(number.value, number.resolution, re.sub(" per | / ", "/", unit[0].strip())), unit.end()


def _without_grouping(digits: str, commas_group: bool) -> str | Unclear:
    if digits.replace(".", "", 1).isdigit():
        return digits
    if re.fullmatch(rf"[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS}][0-9]{{3}})+(?:[.,][0-9]+)?", digits):
        return re.sub(f"[{_GROUP_MARKS}]", "", digits).replace(",", ".")
    # A second comma, or a point after it, shows that the comma groups digits; a comma after a point, the reverse.
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:(?:,[0-9]{3}){2,}|(?:,[0-9]{3})+\.[0-9]+)", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+,[0-9]+", digits):
        return digits.replace(".", "").replace(",", ".")
    may_group = re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", digits)
    if may_group and commas_group:
        return digits.replace(",", "")
    if re.fullmatch(r"[0-9]+,[0-9]+", digits):
        other = digits.replace(",", "") if may_group else "two numbers"
        return Unclear(f"could be {digits.replace(',', '.')} or {other}: print it without a comma")
    return Unclear(
        "is not a single number: print it without separators", is_numeric="," in digits or "\ufffd" in digits
    )


def _last_digit(digits: str, exponent: int = 0) -> float:
    return float(f"1e{exponent - len(digits.partition('.')[2])}")
