"""Values that belong together, such as those of one line, and the metrics that a sequence of them gives."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import Observation
from trainbisect.values.quantity import is_loss
from trainbisect.workloads.logs.numbers import Number, parse_value
from trainbisect.workloads.logs.reader import MOST_NAMES, Printed
from trainbisect.workloads.logs.series import PrintedSeries
from trainbisect.workloads.logs.splits import is_held_out

_STEP = re.compile(r"(?i)(?:.*[./])?_?(?:global[_ ])?(?:step|iter|iteration)")
_LIKE_A_NUMBER = re.compile(r"[-+−]?\d[\d.,' ]*[^\d:/-]*|#.*")  # or a spreadsheet's error
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class FileRow:
    cells: Mapping[str, str]  # the text of each name's value
    origin: str
    case: str = ""  # the name of what it is about, such as a model or a run

    @property
    def step(self) -> float | None:
        numbers = (parse_value(text) for name, text in self.cells.items() if is_step(name))
        return next((number.value for number in numbers if number), None)

    def at_step_of(self, outer: "FileRow") -> "FileRow":
        """For a row that is nested in another, as in {"step": 3, "train": {"loss": 1.5}}."""
        steps = {name: text for name, text in outer.cells.items() if is_step(name)}
        return self if any(map(is_step, self.cells)) else replace(self, cells={**steps, **self.cells})


def is_step(name: str) -> bool:
    return _STEP.fullmatch(name) is not None


def is_value(text: str) -> bool:
    return parse_value(text) is not None


@dataclass
class _Column:
    values: PrintedSeries = field(default_factory=PrintedSeries)
    number: Number | None = None
    text: str = ""
    origin: str = ""

    def add(self, text: str, origin: str, step: int | None) -> None:
        self.number, self.text, self.origin = parse_value(text), text, origin
        if self.number:
            self.values.add(self.number, step)
        else:
            self.values.restart()


def summary(rows: Iterable[FileRow]) -> Printed:
    """Where the last value of a name is no number, an earlier one never stands in for it."""
    columns: dict[str, _Column] = {}
    printed = Printed()
    for row in rows:
        step = int(number) if (number := row.step) is not None and math.isfinite(number) else None
        for name, text in row.cells.items():
            if name not in columns and (is_value(text) or _LIKE_A_NUMBER.fullmatch(text)):
                columns[name] = _Column()
            if name in columns:
                columns[name].add(text, row.origin, step)
                if step is not None and is_loss(name) and not is_held_out(name):
                    printed.steps.add(step)
        if len(columns) > MOST_NAMES:
            raise SetupError(f"{row.origin} brings the names to over {MOST_NAMES:,}", next_step="write fewer metrics")
    return _with_columns(printed, columns)


def _with_columns(printed: Printed, columns: Mapping[str, _Column]) -> Printed:
    meanings: dict[str, list[str]] = {}  # `loss` for `log_history.loss`
    for name, column in columns.items():
        _enter(printed, name, column)
        if (short := name.rpartition(".")[2]).isidentifier() and short not in columns:
            meanings.setdefault(short, []).append(name)
    for short, (name, *others) in meanings.items():
        if others:
            printed.unread[short] = f'"{short}" could be "{name}" or "{others[0]}": give the whole name'
        else:
            _enter(printed, short, columns[name])
            printed.mark_second_name(short, name)
    return printed


def _enter(printed: Printed, name: str, column: _Column) -> None:
    number = column.number
    if number is None:
        printed.unread[name] = f'"{column.text[:_LONGEST_QUOTE]}" is not a plain number ({column.origin})'
        return
    value = column.values.value(name, number)
    printed.metrics[name] = Observation(value, number.unit, number.resolution, origin=column.origin, printed=True)
    printed.series[name] = column.values


def laid_over(below: Printed, above: Printed) -> Printed:
    """Merge the two. A name that occurs in `above`, read or not, is dropped from `below` with its second names."""
    taken = {*above.metrics, *above.unread}
    taken |= {name for name, each in below.metrics.items() if each.by_name_only and each.whole_name in taken}
    return Printed(
        above.metrics | {name: each for name, each in below.metrics.items() if name not in taken},
        above.series | {name: values for name, values in below.series.items() if name not in taken},
        above.unread | {name: why for name, why in below.unread.items() if name not in taken},
        above.steps if above.steps.steps else below.steps,
    )
