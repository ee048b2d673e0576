"""What the measuring commands share in showing their progress and writing their reports."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import click

from trainbisect.base.errors import SetupError
from trainbisect.base.text import printable
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.search import SearchRecord


def progress_display() -> AbstractContextManager[Observer]:
    from trainbisect.report.progress import ProgressDisplay  # slow to import, and --help has no use for it

    return ProgressDisplay()


def print_json(document: object) -> None:
    click.echo(json.dumps(document, allow_nan=False))


@contextmanager
def saving(record: SearchRecord | ComparisonRecord, wanted: bool) -> Iterator[None]:
    """Save the record first, since printing its report may fail. Say so last, where the user will see it."""
    from trainbisect.commands.saved import save

    message = ""
    try:
        message = f"saved; to see it again: trainbisect show {save(record)}" if wanted else ""
    except SetupError as error:
        message = f"warning: {error}"
    try:
        yield
    finally:
        if message:
            click.echo(printable(message), err=True)


def write_output(path: Path, text: str) -> None:
    """Not atomic, since the path may be a pipe, or a file that a CI job is holding open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
