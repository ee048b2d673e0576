"""--pattern: a regular expression whose named groups are metrics."""

import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.text import without_colours
from trainbisect.workloads.explicit.rows import FileRow, is_step, is_value

_EXAMPLE = r"--pattern 'took (?P<seconds>\S+)'"
_LONGEST_LINE = 2**16
_LONGEST_ORIGIN = 120


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        # Most other languages name a group without the P.
        expression = re.compile(re.sub(r"(?<!\\)\(\?<(?=[^\W\d])", "(?P<", pattern))
    except (re.error, OverflowError, RecursionError) as error:
        raise SetupError(f"--pattern {pattern} is not a regular expression: {error}", next_step=_EXAMPLE) from None
    if all(map(is_step, expression.groupindex)):
        raise SetupError(f"--pattern {pattern} has no group that is named for a metric", next_step=_EXAMPLE)
    return expression


def matching_rows(pattern: str, output: Path) -> Iterator[FileRow]:
    expression, matched, unread = compiled(pattern), False, ""
    last_lines: deque[str] = deque(maxlen=3)
    with output.open(encoding="utf-8", errors="replace") as file:
        for line in map(without_colours, iter(partial(file.readline, _LONGEST_LINE), "")):
            last_lines.extend(filter(None, [line.strip()[:_LONGEST_ORIGIN]]))
            for match in expression.finditer(line.removesuffix("\n")):
                if cells := {name: text.strip() for name, text in match.groupdict("").items() if text.strip()}:
                    matched = matched or any(is_value(cells[name]) for name in cells if not is_step(name))
                    unread = next((text for name, text in cells.items() if not is_step(name)), unread)
                    yield FileRow(cells, line[max(0, match.end() - _LONGEST_ORIGIN) :].strip()[:_LONGEST_ORIGIN])
    if unread and not matched:
        raise SetupError(
            f'--pattern {pattern} finds no number in the output: it takes "{unread[:_LONGEST_ORIGIN]}"',
            next_step="a group that holds only the number, printed with no comma in it",
        )
    if not matched:
        raise SetupError(
            f"--pattern {pattern} finds no number in the output",
            *last_lines,
            next_step="a pattern that fits within one line; `trainbisect metrics` tries it in one run",
        )
