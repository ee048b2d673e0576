"""Replaces a published site whole, and touches nothing that it did not write."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from trainbisect.base.errors import SetupError

MARKER = ".trainbisect-site"
# Anything else in the folder, such as a CNAME or .git, is the user's.
ENTRIES = ("benchmarks", "events", "searches", "data", "index.html")


def is_site(folder: Path) -> bool:
    return (folder / MARKER).is_dir()


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yields an empty folder to fill, which becomes the site unless filling it fails."""
    if output.exists() and not is_site(output) and (not output.is_dir() or any(output.iterdir())):
        raise SetupError(
            f"{output} is not a site that trainbisect wrote, and is not an empty folder",
            "nothing in it was changed",
            next_step="--output with a new or empty folder",
        )
    # The work is done inside the site, since its parent may be read-only or on another file system.
    work = output / MARKER
    draft, old = work / "draft", work / "old"
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        (work / "README").write_text(
            "Format 1. This folder tells `trainbisect publish` that it may replace the site.\n"
        )
        for folder in (draft, old):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            yield draft
            _swap(output, draft, old)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _swap(output: Path, draft: Path, old: Path) -> None:
    moves = [move for name in ENTRIES for move in ((output / name, old / name), (draft / name, output / name))]
    done = []
    try:
        for source, target in moves:
            if source.exists():
                done.append((source, target))
                source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.rename(source)
        raise
