"""The folders of the cache and the journal, and the lock that keeps a cache in use from being cleaned."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from trainbisect.base.atomic import write_file
from trainbisect.config.earlier_cache import move_earlier_cache

_LOCK = "trainbisect.lock"
_NOTICE = "trainbisect-only.txt"  # it marks a folder that holds nothing of the user's
_NOTICE_TEXT = "This folder is trainbisect's cache. Keep nothing of your own in it: anything here may be deleted.\n"
_BACKUP_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # backup programs skip a folder that has this
_held: list[int] = []  # the descriptors of the locks


def cache_folder() -> Path:
    """What can be made again: environments, source trees, logs. Nothing but the tool writes in this folder.

    A folder that the user names is theirs even while it is empty, since they may fill it later. So it gets a subfolder.
    """
    default = platformdirs.user_cache_path("trainbisect").resolve()
    return _open_cache(_chosen("TRAINBISECT_CACHE", default), default)


def journal_folder() -> Path:
    return _chosen("TRAINBISECT_JOURNAL", platformdirs.user_data_path("trainbisect") / "journal")


def saved_folder() -> Path:
    """Finished searches. They follow the journal, so that one variable moves all that cannot be made again."""
    return journal_folder() / "searches"


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


@cache
def _open_cache(chosen: Path, default: Path) -> Path:
    """Lock the cache until `close_caches` or the exit."""
    is_ours = chosen == default or (chosen / _NOTICE).exists()
    folder = _first_without_other_files(chosen if is_ours else chosen / "trainbisect")
    fcntl.flock(_lock_of(folder), fcntl.LOCK_SH)
    for name, text in ((_NOTICE, _NOTICE_TEXT), ("CACHEDIR.TAG", _BACKUP_TAG)):
        if not (folder / name).exists():
            write_file(folder / name, text)
    if folder != chosen and (chosen / _LOCK).exists():
        _take_over(chosen, folder)
    return folder


def _first_without_other_files(folder: Path) -> Path:
    """The user may have a folder of that name, such as a clone of trainbisect."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not any((folder / name).exists() for name in (_LOCK, _NOTICE)):
        return _first_without_other_files(folder / "trainbisect")
    return folder


def _take_over(chosen: Path, folder: Path) -> None:
    """The first release used the chosen folder itself, if that was empty."""
    with FileLock(folder / "moving.lock"):
        if (chosen / _LOCK).exists():  # or another process has just done this
            move_earlier_cache(chosen / _LOCK, folder)
            # The tag would keep the user's own files out of their backups.
            for path, text in ((chosen / "CACHEDIR.TAG", _BACKUP_TAG), (chosen / "weighed", "")):
                if path.is_file() and path.stat().st_size == len(text) and path.read_bytes() == text.encode():
                    path.unlink()


def close_caches() -> None:
    """For a process that goes on with other work. The next use locks the cache again."""
    _open_cache.cache_clear()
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
