"""Cache folders that one process has to itself for a while, and that later ones use again."""

import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


@dataclass(frozen=True)
class LockedFolder:
    folder: Path
    lock: BaseFileLock

    def mark_used(self) -> None:
        # The same mark that every other cache folder has, by which the oldest are dropped first.
        self.folder.with_name(self.folder.name + ".complete").touch()


def lock_folder(cache: Path, name: str) -> LockedFolder:
    """Lock the first folder of that name that is free. The lock ends with its process, however that ends."""
    parent = cache / "trees"
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        lock = FileLock(parent / f"{name}-{number}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return LockedFolder(parent / f"{name}-{number}", lock)
