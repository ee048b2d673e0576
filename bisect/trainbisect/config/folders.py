"""The folders of the cache and the journal, and the lock that keeps a cache in use from being cleaned."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from trainbisect.base.atomic import write_file

_LOCK = "trainbisect.lock"  # it also marks the folder as ours
_BACKUP_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # backup programs skip a folder that has this
_held: list[int] = []  # the descriptors of the locks


def cache_folder() -> Path:
    """What can be made again: environments, source trees, logs."""
    return open_cache(_chosen("TRAINBISECT_CACHE", platformdirs.user_cache_path("trainbisect")))


def journal_folder() -> Path:
    return _chosen("TRAINBISECT_JOURNAL", platformdirs.user_data_path("trainbisect") / "journal")


def saved_folder() -> Path:
    """Finished searches. They follow the journal, so that one variable moves all that cannot be made again."""
    return journal_folder() / "searches"


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


@cache
def open_cache(folder: Path) -> Path:
    """Lock the cache until `close_caches` or the exit. A folder with other things in it gets a subfolder."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _LOCK).exists():
        return open_cache(folder / "trainbisect")
    fcntl.flock(_lock_of(folder), fcntl.LOCK_SH)
    if not (folder / "CACHEDIR.TAG").exists():
        write_file(folder / "CACHEDIR.TAG", _BACKUP_TAG)
    return folder


def close_caches() -> None:
    """For a process that goes on with other work. The next use locks the cache again."""
    open_cache.cache_clear()
    _lock_of.cache_clear()
    while _held:
        os.close(_held.pop())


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


@cache
def _lock_of(folder: Path) -> int:
    _held.append(descriptor := os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o666))
    return descriptor
