"""Reads as much of a shell script as can be known without running it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

_SHELLS = r"(?:ba|z|da|k)?sh"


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


def commands_of(argv: Sequence[str], folder: Path) -> Iterator[Sequence[str]]:
    """The command itself, and those of the shell code that it names."""
    given: list[Sequence[str]] = [argv]
    if any(map(is_shell, argv)):
        given += [words for text in argv if len(text.split()) > 1 for words in commands_in(text)]
    yield from given
    for name in dict.fromkeys(word for words in given for word in words):
        yield from commands_in(script_text(folder / name))
