"""Notices when the original of a file is opened after Python has replaced it in the mirror.

Compiled code that is given an absolute path does so. It would compute with the user's old file at every revision.
"""

from __future__ import annotations

import contextlib
import os
import posix
import stat
import struct
import sys
from collections.abc import Callable

from trainbisect_probe.ending import at_end
from trainbisect_probe.isolation.view import is_within, lineage

_IN_OPEN = 0x20  # from linux/inotify.h
_MOST_FILES = 1000


class OriginalWatches:
    def __init__(self, report: Callable[..., None]) -> None:
        self.moved: set[str] = set()
        self._report, self._owner = report, os.getpid()
        self._files: dict[int, str] = {}
        self._events: int | None = None

    def add(self, original: str) -> None:
        with contextlib.suppress(OSError, ImportError):
            from trainbisect_probe.isolation.kernel import call

            if len(self._files) < _MOST_FILES and not is_within(original, self.moved) and _has_one_name(original):
                if self._events is None:
                    self._events = call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
                self._files[call("inotify_add_watch", self._events, original, _IN_OPEN)] = original

    def tell(self) -> None:
        if self._events is not None and os.getpid() == self._owner:
            with contextlib.suppress(OSError):  # as when there is none
                for watch, kind, *_ in struct.iter_unpack("iIII", os.read(self._events, 2**12)):
                    if kind == _IN_OPEN and watch in self._files:
                        self._report("stale_read", path=self._files[watch])

    def close(self) -> None:
        if self._events is not None:
            os.close(self._events)


def _has_one_name(file: str) -> bool:
    """A file that is reached through a link may rightly be read by its other name."""
    *folders, status = map(posix.lstat, lineage(file))
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and all(stat.S_ISDIR(each.st_mode) for each in folders)


_watches: OriginalWatches | None = None


def start(report: Callable[..., None]) -> None:
    global _watches
    if sys.platform == "linux":
        _watches = OriginalWatches(report)
        at_end(_watches.tell)


def replaced(original: str) -> None:
    if _watches:
        _watches.add(original)


def moved(original: str) -> None:
    """That file or folder is still rightly read, under its new name."""
    if _watches:
        _watches.moved.add(original)
