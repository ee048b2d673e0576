"""Marks the environments that hold only what anyone could download, and so may go into a cache that others read."""

import re
from pathlib import Path

from trainbisect.indexes.settings import IndexSettings

_MARK = "public.txt"
_PUBLIC = re.compile(
    r"https://(?:pypi\.org|files\.pythonhosted\.org|download(?:-r2)?\.pytorch\.org"
    r"|storage\.googleapis\.com/pytorch-xla-releases)/"
)


def mark_if_public(venv: Path, lock: str, indexes: IndexSettings) -> None:
    """A lock does not say which index a package came from, so one private index makes all of them private."""
    lines = re.findall(r"(?m)^[^\s#].*", lock)
    sources = [line.partition(" @ ")[2] for line in lines if not re.match(r"[\w.-]+==", line)]
    if not lines or all(map(_PUBLIC.match, [*sources, *indexes.all_urls])):
        (venv / _MARK).write_text("Every package here came from a public index.\n")


def public_environments(folder: Path) -> list[Path]:
    return sorted(mark.parent for mark in folder.glob(f"*/{_MARK}"))
