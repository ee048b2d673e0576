"""Reads as much of a shell script as can be known without running it."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

_SHELLS = r"(?:ba|z|da|k)?sh"
_LEADING_VARIABLE = re.compile(r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)(?::?[-=](?P<default>.*?))?\})")
_KNOWN_ONLY_IN_A_RUN = ("TMPDIR", "TRAINBISECT_TMP", "PWD")


def is_shell(program: str) -> bool:
    return re.fullmatch(_SHELLS, os.path.basename(program)) is not None


def start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(2**17)  # longer than a script; the file may be a data set
    except (OSError, ValueError):
        return ""


def script_text(path: Path) -> str:
    """Empty for anything but a shell script."""
    text = start_of(path) if os.path.isfile(path) else ""
    return text if path.suffix in (".sh", ".bash") or re.match(rf"#!.*\b{_SHELLS}\b", text) else ""


def commands_in(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quotation that goes on in the next line
            continue
        commands = groupby(words, key=lambda word: bool(re.fullmatch(r"[;&|]+", word)))
        yield from (list(command) for is_separator, command in commands if not is_separator)


def assignments_in(commands: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Every value that each variable is given, since which branch runs is not known."""
    values: dict[str, list[str]] = {}
    for word in (word for words in commands for word in words):
        if assignment := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", word):
            values.setdefault(assignment[1], []).append(assignment[2])
    return values


def beginnings(word: str, assignments: Mapping[str, Sequence[str]]) -> list[str | None]:
    """The word with each value that its leading variable may have. None where only a run can tell."""
    variable = _LEADING_VARIABLE.match(word)
    if variable is None:
        return [None if word.startswith(("$", "`")) else word]
    name, rest = variable["bare"] or variable["braced"], word[variable.end() :]
    if name in _KNOWN_ONLY_IN_A_RUN:
        return [None]
    values = assignments.get(name) or [os.environ.get(name) or variable["default"]]
    others = {each: given for each, given in assignments.items() if each != name}
    return [found for value in values for found in (beginnings(value + rest, others) if value else [None])]
