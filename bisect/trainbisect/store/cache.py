"""What is in the cache, how large it is, and how to drop a part of it."""

import os
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Only these are ever weighed or deleted. Other folders, such as that of the runs in flight, look after themselves.
_KINDS = (
    *("builds", "bytecode", "compiled", "cores", "downloads", "environments", "links", "locks", "logs", "metadata"),
    *("certificates", "mixes", "overlays", "pages", "priors", "projects", "repositories", "suites", "trees", "uv"),
    "warm",
)


@dataclass(frozen=True)
class Entry:
    """One thing that can be dropped by itself: a folder or a file, with the marks and locks beside it."""

    kind: str
    paths: tuple[Path, ...]
    used: float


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
    return {kind.name: _size(kind, seen) for kind in kinds(folder)}


def size_of(entry: Entry) -> int:
    """Of its folders. Dropping it frees that much only if it shares no file."""
    return sum(_size(path, set()) for path in entry.paths)


def _size(path: str | Path, seen: set[int]) -> int:
    total = 0
    with suppress(OSError), os.scandir(path) as listing:
        for child in listing:
            if child.is_dir(follow_symlinks=False):
                total += _size(child.path, seen)
            elif child.inode() not in seen:
                seen.add(child.inode())
                total += child.stat(follow_symlinks=False).st_blocks * 512
    return total


def drop(entry: Entry) -> None:
    # The mark goes first, so that a folder that is half deleted is never taken for a whole one.
    for path in sorted(entry.paths, key=lambda path: path.suffix != ".complete"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
