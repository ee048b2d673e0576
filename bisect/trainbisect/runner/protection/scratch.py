"""The folders that runs write to. However the tool ends, they are removed.

A process has two. Logs and sockets need a quick disk and a short path, and are in the system's temporary folder.
Checkpoints need room, and are in the cache.
"""

import atexit
import itertools
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from trainbisect.base.removal import remove
from trainbisect.runner import descendants

_SMALL = "small"  # in the folder for large files: a link to the other one
_NUMBERS = itertools.count(1)
_OPENING = threading.Lock()


@dataclass(frozen=True)
class ProcessFolders:
    small: Path
    large: Path
    lock: BaseFileLock  # held for as long as the process lives


def process_folders(cache_root: Path) -> ProcessFolders:
    with _OPENING:
        return _opened(cache_root / "runs", os.getpid())


@contextmanager
def scratch_folder(cache_root: Path) -> Iterator[Path]:
    """An empty folder that runs may write to. Its `tmp` and `copy` are links to folders with room for large files."""
    folders, name = process_folders(cache_root), str(next(_NUMBERS))
    small, large = folders.small / name, folders.large / name
    try:
        small.mkdir(0o700, parents=True)
        for each in ("tmp", "copy"):
            (large / each).mkdir(parents=True)
            (small / each).symlink_to(large / each)
        yield small
    finally:
        _remove(small, large)


@cache
def _opened(runs: Path, owner: int) -> ProcessFolders:
    runs.mkdir(exist_ok=True)
    with FileLock(runs / "sweep.lock"):
        _sweep(runs)
        small = Path(tempfile.mkdtemp(prefix="trainbisect-")).resolve()
        large = runs.resolve() / small.name
        large.mkdir(0o700)
        (large / _SMALL).symlink_to(small)
        lock = FileLock(large / "lock", thread_local=False)
        lock.acquire()
    descendants.remove_at_the_end(small, large)
    atexit.register(lambda: _remove(small, large) if os.getpid() == owner else None)  # and not in a fork
    return ProcessFolders(small, large, lock)


def _sweep(runs: Path) -> None:
    """For a process that was killed together with its guard, as when a job or a machine is."""
    for large in runs.glob("trainbisect-*"):
        with suppress(Timeout, OSError), FileLock(large / "lock", blocking=False):
            small = (large / _SMALL).readlink()
            if small.name == large.name:
                _remove(small, large)


def _remove(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):  # the next sweep tries again
            remove(folder)
