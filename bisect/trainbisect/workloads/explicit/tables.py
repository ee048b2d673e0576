"""The rows of a metrics file in CSV, as a script or a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from trainbisect.base.errors import SetupError
from trainbisect.workloads.explicit.records import row_of
from trainbisect.workloads.explicit.rows import FileRow, is_step, is_value

_Line = tuple[int, list[str]]  # its number, and its cells
_DELIMITERS = "\t;|,"
_LOOKED_AT = 2**16
_DECIMAL = re.compile(r"[-+−]?\d+(?P<mark>[.,])\d+(?:[eE][-+]?\d+)?(?: ?[^\d\s,.]+)?")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}(?:(?P<mark>[.,])\d{3})+(?: ?[^\d\s,.]+)?")
_EXAMPLE = "write a row of names, such as step,loss, and a row of numbers for each step"


def table_rows(text: str, name: str) -> Iterator[FileRow]:
    delimiter = _delimiter(text)
    try:
        lines = _with_points(_lines(text, delimiter), delimiter)
    except csv.Error as error:
        raise SetupError(f"{name} is not CSV: {error}", next_step=_EXAMPLE) from None
    first = next((at for at, (_, cells) in enumerate(lines) if any(map(is_value, cells))), len(lines))
    body = lines[first:]
    # Above the heading there may be a title, and below it a row of units.
    heading = max((cells for _, cells in reversed(lines[:first])), key=_filled, default=[])
    if _is_pairs(heading, body):
        yield from (row_of({cells[0]: cells[1]}, f"{name}, line {at}") for at, cells in body if len(cells) > 1)
        return
    if body and not heading:
        raise SetupError(f"{name} has no row of names above its numbers", next_step=_EXAMPLE)
    if twice := next((each for each in heading if each and heading.count(each) > 1), None):
        raise SetupError(f'{name} has two columns named "{twice}"', next_step="give each column its own name")
    for at, cells in body:
        if any(cells[len(heading) :]):
            raise SetupError(
                f"{name}, line {at}, has more values than there are names",
                next_step="write decimals with a point, and no separator inside a number",
            )
        record = dict(zip(heading, cells, strict=False))
        if not _is_remark(record):
            yield row_of(record, f"{name}, line {at}")


def _delimiter(text: str) -> str:
    """The first that divides most lines, since a comma may also be a decimal mark."""
    lines = [line for line in re.sub(r'"[^"\n]*"', "x", text[:_LOOKED_AT]).splitlines() if line.strip()]
    counts = {each: sum(each in line for line in lines) for each in _DELIMITERS}
    most = max(counts.values())
    return next(each for each in _DELIMITERS if each == "," or counts[each] > most / 2)


def _lines(text: str, delimiter: str) -> list[_Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(at, cells) for at, cells in lines if any(cells) and not cells[0].startswith("sep=")]


def _with_points(lines: list[_Line], delimiter: str) -> list[_Line]:
    """Where the file shows which mark is its decimal one, every number gets a point and loses the other mark."""
    every = [cell for _, cells in lines for cell in cells]
    marks = {match["mark"] for cell in every if (match := _DECIMAL.fullmatch(cell)) and not _GROUPED.fullmatch(cell)}
    if not marks and delimiter == ";" and any(_DECIMAL.fullmatch(cell) and "," in cell for cell in every):
        marks = {","}
    if len(marks) != 1:
        return lines

    def spelled(cell: str) -> str:
        if (grouped := _GROUPED.fullmatch(cell)) and grouped["mark"] not in marks:
            return cell.replace(grouped["mark"], "")
        return cell.replace(",", ".") if _DECIMAL.fullmatch(cell) else cell

    return [(at, list(map(spelled, cells))) for at, cells in lines]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _is_pairs(heading: Sequence[str], body: Sequence[_Line]) -> bool:
    """Whether each line is a name and its value, with no heading that names the two."""
    return _filled(heading) < 2 and all(
        _filled(cells) <= 2 and cells[0] and not is_value(cells[0]) for _, cells in body
    )


def _is_remark(record: dict[str, str]) -> bool:
    """A heading that is repeated, a footnote, or a total that has a word in place of its step."""
    first, *others = record.values()
    is_footnote = not any(others) and len(first.split()) > 1 and not is_value(first)
    is_total = any(
        re.match(r"[^\W\d]", text) for name, text in record.items() if is_step(name) or name.lower() == "epoch"
    )
    return is_footnote or is_total or all(name == text for name, text in record.items())
