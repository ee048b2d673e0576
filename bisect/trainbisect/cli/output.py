"""What the measuring commands share in showing their progress and writing their reports."""

import json
import os
from contextlib import AbstractContextManager
from pathlib import Path

import click

from trainbisect.base.errors import SetupError
from trainbisect.values.progress import Observer


def progress_display() -> AbstractContextManager[Observer]:
    from trainbisect.report.progress import ProgressDisplay  # slow to import, and --help has no use for it

    return ProgressDisplay()


def print_json(document: object) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def require_writable(*paths: Path | None) -> None:
    """Call this before the search, which may take hours."""
    for path in filter(None, paths):
        nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
        if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or nearest == path.absolute()):
            raise SetupError(f"{path} cannot be written", next_step="choose a place in a folder of your own")


def write_output(path: Path, text: str) -> None:
    """Not atomic, since the path may be a pipe, or a file that a CI job is holding open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
