"""Values that belong together, such as those of one line, and the metrics that a sequence of them gives."""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from trainbisect.base.errors import SetupError
from trainbisect.workloads.logs.numbers import Number, parse_value
from trainbisect.workloads.logs.reader import LONGEST_SERIES, MOST_NAMES, Printed

_STEP = re.compile(r"(?i)(?:.*[./])?_?(?:global[_ ])?(?:step|iter|iteration)")
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Row:
    cells: Mapping[str, str]  # the text of each name's value
    origin: str

    @property
    def step(self) -> float | None:
        numbers = (parse_value(text) for name, text in self.cells.items() if is_step(name))
        return next((number.value for number in numbers if isinstance(number, Number)), None)

    def at_step_of(self, outer: "Row") -> "Row":
        """For a row that is nested in another, as in {"step": 3, "train": {"loss": 1.5}}."""
        steps = {name: text for name, text in outer.cells.items() if is_step(name)}
        return self if any(map(is_step, self.cells)) else Row({**steps, **self.cells}, self.origin)


def is_step(name: str) -> bool:
    return _STEP.fullmatch(name) is not None


def is_value(text: str) -> bool:
    return isinstance(parse_value(text), Number)


def summary(rows: Iterable[Row]) -> Printed:
    """The last value of each name. Where that is no number, an earlier one never stands in for it."""
    last: dict[str, tuple[Number | None, str, str]] = {}
    series: dict[str, deque[float]] = {}
    for row in rows:
        for name, text in row.cells.items():
            number = parsed if isinstance(parsed := parse_value(text), Number) else None
            before = last[name][0] if name in last else None
            if not (number and before) or (number.resolution and number.unit != before.unit):
                series[name] = deque(maxlen=LONGEST_SERIES)
            if number:
                series[name].append(number.value)
            last[name] = number, text, row.origin
        if len(last) > MOST_NAMES:
            raise SetupError(f"{row.origin} brings the names to over {MOST_NAMES:,}", next_step="write fewer metrics")
    printed = Printed({}, {}, {}, {})
    for name, (number, text, origin) in last.items():
        if number is None:
            printed.ambiguous[name] = f'"{text[:_LONGEST_QUOTE]}" is not a plain number ({origin})'
            continue
        printed.metrics[name], printed.series[name], printed.lines[name] = number.value, tuple(series[name]), origin
        printed.resolution.update({name: number.resolution} if number.resolution else {})
        printed.units.update({name: number.unit} if number.unit else {})
    _add_short_names(printed)
    return printed


def _add_short_names(printed: Printed) -> None:
    """`loss` for `log_history.loss`, where it can mean nothing else."""
    meanings: dict[str, list[str]] = {}
    for name in printed.metrics:
        meanings.setdefault(name.rpartition(".")[2], []).append(name)
    for short, (name, *others) in meanings.items():
        if short.isidentifier() and short not in printed.metrics and short not in printed.ambiguous:
            if others:
                printed.ambiguous[short] = f'"{short}" could be "{name}" or "{others[0]}": give the whole name'
                continue
            printed.aliases[short] = name
            for each in (printed.metrics, printed.series, printed.resolution, printed.units, printed.lines):
                each.update({short: each[name]} if name in each else {})  # type: ignore[arg-type]


def laid_over(below: Printed, above: Printed) -> Printed:
    """Both, where a name that `above` has any word on is its alone."""
    taken = {*above.metrics, *above.ambiguous}
    taken |= {short for short, name in below.aliases.items() if name in taken}
    kept = {
        field: {name: each for name, each in by_name.items() if name not in taken}
        for field, by_name in vars(below).items()
    }
    return Printed(**{field: getattr(above, field) | by_name for field, by_name in kept.items()})
