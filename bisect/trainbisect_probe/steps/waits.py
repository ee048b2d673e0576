"""Tells how long the training thread waits, such as for a loader's workers."""

from __future__ import annotations

import os
import posix
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trainbisect_probe.wrapping import wrap


class Work:
    """The time in which the process computed, or its training thread was ready to. The rest is a wait, of any kind."""

    def __init__(self) -> None:
        """Call it in the training thread."""
        self._figures: int | None = None
        with suppress(OSError):
            self._figures = posix.open("/proc/thread-self/schedstat", os.O_RDONLY)

    def seconds(self) -> float:
        """Since some start. Where the system does not tell, all the time counts."""
        if self._figures is not None:
            with suppress(OSError, ValueError, IndexError):  # the script may have closed it
                return time.process_time() + int(os.pread(self._figures, 128, 0).split()[1]) / 1e9
        return time.monotonic()


class Waits:
    """Those for other threads and processes, through the calls that loaders usually make."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._thread: int | None = None

    def watch(self) -> None:
        """Call it in the training thread, after a step: its loader has then imported what it uses."""
        self._thread = threading.get_ident()
        wrap([threading.Condition], "wait", self._counted)  # queues, events and futures all come to this
        for name in ("_poll", "_recv_bytes"):
            wrap([_imported("multiprocessing.connection", "Connection")], name, self._counted)
        # A batch that is ready is still handed over in a short exchange with its worker.
        wrap([_imported("multiprocessing.resource_sharer", "DupFd")], "detach", self._not_counted)

    def take(self) -> float:
        """The seconds since the last call."""
        seconds, self._seconds = self._seconds, 0.0
        return seconds

    def _counted(self, wait: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != self._thread:
            return wait(*args, **kwargs)
        began, worked = time.monotonic(), time.thread_time()
        try:
            return wait(*args, **kwargs)
        finally:
            self._seconds += max(0.0, time.monotonic() - began - (time.thread_time() - worked))

    def _not_counted(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        before = self._seconds
        try:
            return call(*args, **kwargs)
        finally:
            if threading.get_ident() == self._thread:
                self._seconds = before


def _imported(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)
