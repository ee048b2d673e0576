"""The most memory that a run's processes held at once. What forked workers share counts once."""

import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

# To divide shared pages, the kernel walks all of them, and the process cannot map memory meanwhile.
_SHARE_OF_TIME_FOR_WALKS = 0.02


class PeakMemory:
    def __init__(self) -> None:
        self.bytes = 0
        self._together = 0  # at the last walk
        self._next_walk = 0.0
        self._is_second_walk = False  # whether the next one is to confirm a new peak, and so must not wait

    def look(self, processes: Sequence[psutil.Process]) -> None:
        now, peaks = zip(*map(_resident, processes), strict=True)
        self.bytes = max(self.bytes, *peaks)
        if sum(now) <= self.bytes:
            self._together = 0
        elif time.monotonic() >= self._next_walk:
            began = time.thread_time()
            own, files = zip(*map(_proportional, processes), strict=True)
            # A process that starts or ends during a walk has pages counted twice, so two walks must agree.
            earlier, self._together = self._together, sum(own) + max(files)
            self.bytes = max(self.bytes, min(earlier, self._together))
            self._is_second_walk = self._together > self.bytes and not self._is_second_walk
            rest = 0.0 if self._is_second_walk else (time.thread_time() - began) / _SHARE_OF_TIME_FOR_WALKS
            self._next_walk = time.monotonic() + rest


def _resident(process: psutil.Process) -> tuple[int, int]:
    """Its bytes now and, where the system keeps count, at their highest."""
    try:
        now = process.memory_info().rss
        return now, _fields(process, "status").get("VmHWM", now)
    except (psutil.Error, OSError):
        return 0, 0


def _proportional(process: psutil.Process) -> tuple[int, int]:
    """Its share of the run's own pages, and its pages of files, which other programs may share too."""
    try:
        sizes = _fields(process, "smaps_rollup")
        if "Pss_Anon" in sizes:
            return sizes["Pss_Anon"] + sizes["Pss_Shmem"], _fields(process, "status").get("RssFile", 0)
        info = process.memory_full_info()
        return info.uss, info.rss - info.uss
    except (psutil.Error, OSError):
        return 0, 0


def _fields(process: psutil.Process, name: str) -> dict[str, int]:
    text = Path(f"/proc/{process.pid}/{name}").read_text(errors="replace") if sys.platform == "linux" else ""
    return {field: int(size) * 1024 for field, size in re.findall(r"(?m)^(\w+):\s*(\d+) kB", text)}
