"""The cache as a whole: who is using it, what is in it, and what to drop first."""

import fcntl
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainbisect.base.atomic import write_file

_LOCK = "trainbisect.lock"  # it also marks the folder as ours
# Only these are ever weighed or deleted: the user may keep things of their own beside them.
_KINDS = (
    *("builds", "bytecode", "cores", "downloads", "environments", "links", "locks", "logs", "metadata"),
    *("mixes", "overlays", "priors", "projects", "repositories", "trees", "uv", "warm"),
)
_BACKUP_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # backup programs skip a folder that has this


@dataclass(frozen=True)
class Entry:
    """One thing that can be dropped by itself: a folder or a file, with the marks and locks beside it."""

    kind: str
    paths: tuple[Path, ...]
    used: float


@cache
def open_cache(folder: Path) -> Path:
    """Hold the cache until this process ends. A folder with other things in it gets a subfolder, as we delete."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _LOCK).exists():
        return open_cache(folder / "trainbisect")
    fcntl.flock(_lock_of(folder), fcntl.LOCK_SH)
    if not (folder / "CACHEDIR.TAG").exists():
        write_file(folder / "CACHEDIR.TAG", _BACKUP_TAG)
    return folder


@contextmanager
def alone_in(folder: Path) -> Iterator[bool]:
    """Whether no other process is using the cache. If so, none can begin to meanwhile."""
    try:
        fcntl.flock(_lock_of(folder), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        alone = False
    else:
        alone = True
    try:
        yield alone
    finally:
        fcntl.flock(_lock_of(folder), fcntl.LOCK_SH)


def kinds(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name in _KINDS and path.is_dir() and not path.is_symlink())


def entries(kind: Path) -> list[Entry]:
    groups = defaultdict(list)
    for path in kind.iterdir():
        groups[path.name.removesuffix(".complete").removesuffix(".lock")].append(path)
    return [Entry(kind.name, tuple(paths), max(path.lstat().st_mtime for path in paths)) for paths in groups.values()]


def sizes(folder: Path) -> dict[str, int]:
    """Bytes on disk for each kind of entry. Environments share files, and each file counts once."""
    seen: set[int] = set()

    def size(path: str | Path) -> int:
        total = 0
        with suppress(OSError), os.scandir(path) as listing:
            for child in listing:
                if child.is_dir(follow_symlinks=False):
                    total += size(child.path)
                elif child.inode() not in seen:
                    seen.add(child.inode())
                    total += child.stat(follow_symlinks=False).st_blocks * 512
        return total

    return {kind.name: size(kind) for kind in kinds(folder)}


def drop(entry: Entry) -> None:
    # The mark goes first, so that a folder that is half deleted is never taken for a whole one.
    for path in sorted(entry.paths, key=lambda path: path.suffix != ".complete"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


@cache
def _lock_of(folder: Path) -> int:
    return os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
