"""The kinds of flag. A flag is declared on the field that holds its value, as in values/options.py.

The command line's option, the keyword in Python, and the words in a repeated command are all made from that.
"""

import math
from dataclasses import KW_ONLY, dataclass, fields, replace
from enum import Enum, auto
from typing import Any, ClassVar


class WorkloadKind(Enum):
    BUILT_IN = auto()
    ASV_SUITE = auto()
    COMMAND = auto()


@dataclass(frozen=True)
class Flag:
    help: str
    metavar: str | None = None
    _: KW_ONLY
    name: str = ""  # the keyword in Python. If it is left out, the field gives both the name and the default
    default: Any = None
    spelling: str = ""  # on the command line, where that does not follow from the name
    required: bool = False
    only_for: tuple[WorkloadKind, ...] = ()  # other workloads refuse it
    affects_answer: bool = True  # if not, the command that repeats a search leaves it out

    @property
    def option(self) -> str:
        return self.spelling or "--" + self.name.replace("_", "-")

    @property
    def takes_several(self) -> bool:
        return isinstance(self.default, tuple)

    def words(self, value: Any) -> list[str]:
        """What to type to give it this value, which is not its default."""
        values = value if self.takes_several else [value]
        return [word for each in values for word in (self.option, str(each))]


class Text(Flag):
    pass


class PathText(Flag):
    """Text that may be a path, and is passed on as it was written."""


class ExistingFile(Flag):
    pass


class OutputFolder(Flag):
    pass


class Parameters(Flag):
    """NAME=VALUE on the command line, and a dictionary in Python."""


class CommandWords(Flag):
    """The words after --."""


@dataclass(frozen=True, kw_only=True)
class Switch(Flag):
    """One that is on by default is spelled --no-NAME."""

    default: bool = False

    @property
    def option(self) -> str:
        return "--no-" + self.name.replace("_", "-") if self.default else super().option

    def words(self, value: Any) -> list[str]:
        return [self.option]


@dataclass(frozen=True)
class Count(Flag):
    metavar: str | None = "N"
    _: KW_ONLY
    least: int = 1


@dataclass(frozen=True, kw_only=True)
class Amount(Flag):
    """A finite number between two bounds, which are themselves excluded."""

    above: float = 0
    below: ClassVar[float | None] = None

    @property
    def bounds(self) -> str:
        return f"x>{self.above}" if self.below is None else f"{self.above}<x<{self.below}"

    def read(self, text: str) -> float:
        """Raises ValueError with the cause."""
        try:
            number = self._parse(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{text!r} is not a number")
        self._check(number, text)
        return number

    def words(self, value: Any) -> list[str]:
        return [self.option, str(value).removesuffix(".0")]

    def _parse(self, text: str) -> float:
        return float(text)

    def _check(self, number: float, text: str) -> None:
        if not self.above < number < (self.below or math.inf):
            raise ValueError(f"{number} is not in the range {self.bounds}.")


@dataclass(frozen=True, kw_only=True)
class Share(Amount):
    """A number below 1, given as 0.05 or as 5%."""

    below = 1
    shown_in_percent: bool = False

    def words(self, value: Any) -> list[str]:
        return [self.option, f"{value * 100:g}%"] if self.shown_in_percent else super().words(value)

    def _parse(self, text: str) -> float:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)

    def _check(self, number: float, text: str) -> None:
        if number >= 1:
            raise ValueError(f"{text} is 100% or more; write a percentage with its sign, such as 5%")
        super()._check(number, text)


def flags_of(*classes: type) -> tuple[Flag, ...]:
    """The flags on the fields of these dataclasses, in order. Flags that fill one field together stand in a tuple."""
    found: list[Flag] = []
    for field in (field for each in classes for field in fields(each)):
        for declared in getattr(field.type, "__metadata__", ()):
            if isinstance(declared, tuple):
                found += declared
            else:
                found.append(declared if declared.name else replace(declared, name=field.name, default=field.default))
    return tuple(found)
