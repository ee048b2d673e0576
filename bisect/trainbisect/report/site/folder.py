"""Replaces a published site whole, and touches nothing that it did not write."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from trainbisect.base.errors import SetupError

MARKER = ".trainbisect-site"
ENTRIES = ("benchmarks", "events", "searches", "data", "index.html", "releases.html")
# A page has a digest in its name, and the logo of templates/base.html. The user's files may lie among the pages.
_PAGE_NAME = re.compile(r"(.+-)?[0-9a-f]{8}(-\d+)?\.html")
_LOGO = b"M2 5h6v10h6V5h4"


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


def _pages(site: Path) -> Iterator[Path]:
    for path in (path for name in ENTRIES for path in (site / name).glob("*.html")):
        if _PAGE_NAME.fullmatch(path.name) and path.is_file() and _LOGO in path.read_bytes():
            yield path.relative_to(site)


def _swap(output: Path, draft: Path, old: Path) -> None:
    """File by file, so that the user's own never move, and are not lost if this process is killed."""
    written = {path.relative_to(draft) for path in draft.rglob("*") if path.is_file()}
    names = sorted(written.union(_pages(output)))
    moves = [move for name in names for move in ((output / name, old / name), (draft / name, output / name))]
    done = []
    try:
        for source, target in moves:
            if source.is_file():
                target.parent.mkdir(exist_ok=True)
                done.append((source, target))
                source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.rename(source)
        raise
    finally:
        for folder in {name.parent for name in names} - {Path()}:
            with suppress(OSError):  # only if it is empty
                (output / folder).rmdir()
