"""The units that scripts print, and which of them can be converted into which.

General libraries of units do not fit. They know no `it/s` or `tok/s`, and they are sure of what a log leaves open:
that `m` is a metre, `M` a concentration, and `MB` a million bytes.
"""

import functools
import re
from dataclasses import dataclass

SECOND, BYTE, OPERATION = "s", "B", "FLOP"

_SECONDS = {
    "ns|nsecs?|nanoseconds?": 1e-9,
    "[u\u00b5\u03bc]s(?:ecs?)?|microseconds?": 1e-6,
    "ms|msecs?|millis(?:econds?)?": 1e-3,
    "s|[Ss]ecs?|[Ss]econds?": 1.0,
    "mins?|[Mm]inutes?": 60.0,
    "h|hrs?|[Hh]ours?": 3600.0,
    "days?": 86400.0,
}
TIME_UNIT = "|".join(_SECONDS)  # a regular expression
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_THINGS = {
    "it": "it|iter|iteration",
    "tok": "tok|token",
    "img": "im|img|image",
    "sample": "sample|ex|example",
    "step": "step",
    "batch": "ba|batch|batche",
    "frame": "frame",
}
_SPELLED_OUT = {"fps": "frame/s", "FPS": "frame/s", "×": "x"}


@dataclass(frozen=True)
class Unit:
    of: str  # what is measured or counted: SECOND, BYTE, OPERATION, a word such as "tok", or "" for a plain number
    size: float = 1.0
    per: tuple[str, ...] = ()
    # The prefix of KB, MB and GB, which scripts use for powers of 1000 and of 1024 alike.
    unsure_prefix: str = ""

    @property
    def is_time(self) -> bool:
        return self.of == SECOND and SECOND not in self.per

    @property
    def is_rate(self) -> bool:
        return self.of != SECOND and SECOND in self.per

    @property
    def is_memory(self) -> bool:
        return self.of == BYTE and SECOND not in self.per


@functools.lru_cache(maxsize=1024)
def read_unit(text: str) -> Unit:
    """A word that is not known is a unit of its own."""
    text = re.sub(r"^([kKMGTP]?)(?:FLOPS|[Ff]lops)$|^([kmgtp])flops$", r"\1\2FLOP/s", _SPELLED_OUT.get(text, text))
    top, *below = map(_simple, text.split("/"))
    size = top.size
    for each in below:
        size /= each.size
    return Unit(top.of, size, tuple(sorted(each.unsure_prefix + each.of for each in below)), top.unsure_prefix)


def _simple(word: str) -> Unit:
    for spelling, seconds in _SECONDS.items():
        if re.fullmatch(spelling, word):
            return Unit(SECOND, seconds)
    if match := re.fullmatch(r"(?i)([kmgtp])ib|(?-i:B|([KMGTP])i)|bytes?", word):
        return Unit(BYTE, 1024.0 ** _POWERS[(match[1] or match[2] or "").lower()])
    if re.fullmatch(r"(?i)[kmgtp]b", word):
        return Unit(BYTE, unsure_prefix=word[0].lower())
    if match := re.fullmatch(r"(?i)([kmgtp]?)flops?|(?-i:([GT])F)", word):
        return Unit(OPERATION, 1000.0 ** _POWERS[(match[1] or match[2] or "").lower()])
    for thing, spelling in {"": "", "Hz": "Hz", **_THINGS}.items():
        if match := re.fullmatch(rf"([kKMGT]?)(?i:{spelling}){'s?' if thing else ''}", word):
            return Unit(thing, 1000.0 ** _POWERS[match[1].lower()])
    return Unit(word.lower().removesuffix("s") or word)


def convert(value: float, unit: str, wanted: str) -> float | None:
    """The value in the wanted unit, or None if that takes a guess."""
    old, new = read_unit(unit), read_unit(wanted)
    if old.unsure_prefix != new.unsure_prefix:
        return None
    # "ms" leaves unsaid what "ms/step" says.
    if old.of == new.of and (old.per == new.per or (old.is_time and not (old.per and new.per))):
        return _tidy(value * old.size / new.size)
    # A progress bar turns from it/s to s/it when it gets slow.
    if old.per == (new.of,) and new.per == (old.of,) and value:
        return _tidy(1 / (value * old.size * new.size))
    return None


def _tidy(value: float) -> float:
    """Without the error of binary arithmetic, so that 1.1 s equals 1100 ms."""
    return float(f"{value:.15g}")
