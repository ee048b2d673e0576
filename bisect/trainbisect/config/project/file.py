"""Finds the file that declares a project's benchmarks, and parses it."""

import os
import re
from pathlib import Path
from typing import Any

import tomli

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import size_text
from trainbisect.base.text import read_text

FILE_NAME = "trainbisect.toml"
PYPROJECT = "pyproject.toml"
UNDECODED = "\ufffd"  # what stands for a byte that is not UTF-8
_MOST_BYTES = 2**20
_OUR_TABLE = re.compile(r"""^\s*\[*\s*tool\s*\.\s*["']?trainbisect\b""", re.MULTILINE)
# What a line that TOML refuses may hold, and what to do about it.
_SLIPS = {
    "[\u201c\u201d\u2018\u2019]": 'use straight quotes, as in "higher"',
    "[\u00a0\u200b\ufeff]": "retype the line: it holds a space that only looks like one",
    r"^\s*```": "remove the Markdown fence",
    r"^\s*(//|;)": "start a comment with #",
    r"=\s*[\d.]+\s*%": 'put the percentage in quotes, as in "10%"',
    r"""^\s*[\w.-]*[@/:][^\s="']*\s*=""": 'put the name in quotes, as in "loss@20"',
    r"=\s*(True|False)\b": "write true or false in lower case",
    r"^\s*[\w-]+:(\s|$)": "write NAME = VALUE",
    r"=\s*\[?\s*(?!true|false)[A-Za-z./]": "put the text in quotes",
    r"\\": "put text that holds a backslash in 'single quotes'",
}


def find_file(start: Path) -> Path | None:
    """The nearest trainbisect.toml, or pyproject.toml with [tool.trainbisect], in this folder or above it."""
    for folder in (start, *start.parents):
        if os.path.isfile(folder / FILE_NAME):
            return folder / FILE_NAME
        pyproject = folder / PYPROJECT
        is_readable = os.path.isfile(pyproject) and os.access(pyproject, os.R_OK)
        if is_readable and _OUR_TABLE.search(read_text(pyproject, _MOST_BYTES)):
            return pyproject
    return None


def repository_holding(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def shown(path: Path) -> str:
    return os.path.relpath(path)


def read_document(path: Path) -> dict[str, Any]:
    return parse_document(read_source(path), path)


def read_source(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise SetupError(f"{shown(path)} is larger than {size_text(_MOST_BYTES)}", next_step="check that it is TOML")
    return read_text(path)


def parse_document(text: str, path: Path) -> dict[str, Any]:
    """A float stays as it was typed, so that `1e-4` and `3.10` reach the command unchanged."""
    text = re.sub(r"\r+\n?", "\n", text)
    try:
        return tomli.loads(text, parse_float=str)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        slips = (advice for pattern, advice in _SLIPS.items() if re.search(pattern, line[:1000]))
        raise SetupError(
            f"{shown(path)} is not valid TOML: {error}",
            *[f"| {line[:200]}"] * bool(line.strip()),
            next_step=next(slips, "correct that line, or a bracket or quote that is left open above it"),
        ) from None
    except (RecursionError, ValueError) as error:
        raise SetupError(f"{shown(path)} cannot be read: {error}", next_step="check that it is TOML") from None
