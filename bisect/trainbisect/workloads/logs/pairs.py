"""A number in a log, with its name."""

from dataclasses import dataclass
from enum import IntEnum

from trainbisect.values.quantity import is_loss, meaning_of
from trainbisect.workloads.logs.numbers import Number, Unclear


class Role(IntEnum):
    """What a number is to the run. All can be asked for by name, but only a metric is sure to be judged unasked."""

    MENTION = 0  # in a path, a warning, a printed object or a sentence
    PROGRESS = 1  # the rate of a progress bar
    SETTING = 2  # unless its value changes during the run
    METRIC = 3


@dataclass(slots=True)
class NamedNumber:
    name: str
    number: Number | Unclear
    start: int  # of the number, in its line
    end: int
    role: Role = Role.METRIC
    is_marked: bool = False  # by `:` or `=`, which leaves less doubt than a space
    within: str = ""  # the keys of the dictionaries around it, as "eval."
    other_name: str = ""
    split: str = ""  # the "Val" of a line that goes on to a bare "Acc"
    text: str = ""  # the number as it was printed
    line: str = ""
    wording: int = 0  # a checksum of the words before it in its line
    step: int | None = None  # that its line names, if it is a loss

    @property
    def is_loss(self) -> bool:
        return is_loss(self.name)

    @property
    def is_measured(self) -> bool:
        """Whether its name or unit is that of a time, a rate, a size, a loss or a score."""
        return meaning_of(self.name, self.number.unit if isinstance(self.number, Number) else "").quantity is not None
