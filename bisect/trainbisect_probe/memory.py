"""Reports the most memory that this process held. The tool looks only now and then, and can miss a peak at the end."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from trainbisect_probe.ending import at_end


def watch(report: Callable[..., None]) -> None:
    at_end(lambda: report("memory", peak_bytes=peak_bytes()))


def peak_bytes() -> int:
    # Only Linux has this file. getrusage would count the memory of the process that started this one.
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"VmHWM:"):
                return int(line.split()[1]) * 1024
    return 0
