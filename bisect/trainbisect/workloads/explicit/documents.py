"""The rows of a metrics file in JSON or JSON lines."""

import json
import re
from collections.abc import Iterator

from trainbisect.base.errors import SetupError
from trainbisect.workloads.explicit.records import row_of
from trainbisect.workloads.explicit.rows import FileRow

# Numbers stay text, which keeps their last digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_START = re.compile(r"[^\s,\ufeff]")


def is_json(text: str) -> bool:
    return re.match(r"\s*(?:\{|\[\s*[\[{\]\d])", text) is not None


def json_rows(text: str, name: str) -> Iterator[FileRow]:
    """Any number of documents may follow each other, on one line each or not."""
    end = counted = 0
    line = 1
    try:
        while start := _START.search(text, end):
            document, end = _DECODER.raw_decode(text, start.start())
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            yield from _rows(document, f"{name}, line {line}" if line > 1 else name, "")
    except json.JSONDecodeError as error:
        raise SetupError(
            f"{name} is not JSON at line {error.lineno}, column {error.colno}: {error.msg.lower()}",
            next_step="write it with json.dump, and close it before the script ends",
        ) from None
    except RecursionError:
        raise SetupError(f"{name} is nested too deeply", next_step="write the metrics in a flat object") from None


def _rows(value: object, origin: str, within: str) -> Iterator[FileRow]:
    if isinstance(value, list):
        for item in value:
            yield from _rows(item, origin, within)
    elif isinstance(value, dict):
        own = row_of({key: each for key, each in value.items() if isinstance(each, str)}, origin, within)
        yield own
        # Lists of plain values are the columns of a table.
        columns = {key: each for key, each in value.items() if isinstance(each, list) and _is_column(each)}
        for length in sorted({len(each) for each in columns.values()}):
            alike = {key: each for key, each in columns.items() if len(each) == length}
            for cells in zip(*alike.values(), strict=True):
                yield row_of({key: cell or "" for key, cell in zip(alike, cells, strict=True)}, origin, within)
        for key, each in value.items():
            if key not in columns:
                yield from (row.at_step_of(own) for row in _rows(each, origin, f"{within}{key}."))


def _is_column(values: list[object]) -> bool:
    return all(each is None or isinstance(each, str) for each in values)
