"""Turns a record of a metrics file into a row, whether it has a field for each metric or holds only one."""

import re
from collections.abc import Iterator, Mapping, Sequence

from trainbisect.workloads.explicit.rows import FileRow, is_step, is_value
from trainbisect.workloads.logs.numbers import parse_value

_NAME_FIELDS = ("metric", "metric_name", "metric name", "name", "key", "tag")
_WITH_UNIT = re.compile(r"(?P<name>.*\S) ?[(\[](?P<unit>[^()\[\]]{1,20})[)\]]")


def row_of(record: Mapping[str, str], origin: str, within: str = "") -> FileRow:
    """`within` goes before each name."""
    cells = {name.strip(): text.strip() for name, text in record.items() if name.strip() and text.strip()}
    fields = {name.lower(): text for name, text in cells.items()}
    named = next((fields[each] for each in _NAME_FIELDS if each in fields), None)
    if named and "value" in fields:
        steps = {name: text for name, text in cells.items() if is_step(name)}
        cells = {**steps, named: _in_unit(fields["value"], fields.get("unit", ""))}
    case = named if named and "value" not in fields else ""
    return FileRow(dict(_without_unit(within + name, text) for name, text in cells.items()), origin, case)


def cases_apart(rows: Sequence[FileRow]) -> Iterator[FileRow]:
    """Where the records are about several things, each of those has its own metrics."""
    several = len({row.case for row in rows} - {""}) > 1
    for row in rows:
        before = f"{row.case}." if several and row.case else ""
        yield FileRow({name if is_step(name) else before + name: text for name, text in row.cells.items()}, row.origin)


def _without_unit(name: str, text: str) -> tuple[str, str]:
    """A heading such as `time (ms)` gives its unit to the value."""
    heading = _WITH_UNIT.fullmatch(name)
    if heading and _is_unit(heading["unit"]):
        return heading["name"], _in_unit(text, heading["unit"])
    return name, text


def _is_unit(word: str) -> bool:
    number = parse_value(f"1 {word}")
    return bool(number and number.unit)


def _in_unit(text: str, unit: str) -> str:
    return f"{text} {unit}" if unit and _is_unit(unit) and is_value(f"{text} {unit}") else text
