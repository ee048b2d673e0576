"""Turns a record of a metrics file into a row, whether it has a field for each metric or holds only one."""

import re
from collections.abc import Mapping

from trainbisect.workloads.explicit.rows import Row, is_step, is_value
from trainbisect.workloads.logs.numbers import parse_value

_NAME_FIELDS = ("metric", "metric_name", "metric name", "name", "key", "tag")
_WITH_UNIT = re.compile(r"(?P<name>.*\S) ?[(\[](?P<unit>[^()\[\]]{1,20})[)\]]")


def row_of(record: Mapping[str, str], origin: str, within: str = "") -> Row:
    """`within` goes before each name."""
    cells = {name.strip(): text.strip() for name, text in record.items() if name.strip() and text.strip()}
    fields = {name.lower(): text for name, text in cells.items()}
    named = next((fields[each] for each in _NAME_FIELDS if each in fields), None)
    if named and "value" in fields:
        steps = {name: text for name, text in cells.items() if is_step(name)}
        cells = {**steps, named: _in_unit(fields["value"], fields.get("unit", ""))}
    elif named and not is_value(named):  # one of several cases, each with its own metrics
        cells = {name if is_step(name) else f"{named}.{name}": text for name, text in cells.items()}
    return Row(dict(_without_unit(within + name, text) for name, text in cells.items()), origin)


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
