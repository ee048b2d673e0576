"""Ends every process that a run started, also those that left its process group, as torchrun's workers do.

Run as a program, it is the guard that does so when the tool itself is killed: it waits for its stdin to close.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from functools import cache

import psutil

MARK = "TRAINBISECT_RUN"  # a variable that every descendant inherits


def end(mark: str, group: int | None, seen: Iterable[psutil.Process] = ()) -> None:
    if group is not None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    # More than once, because a process may start another while it is being found.
    left = [*seen, *_marked(mark)]
    for _ in range(50):
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()  # psutil checks that the id has not been given to another process
        if not left or not (left := _marked(mark)):
            return


def guard(mark: str | None, group: int | None = None) -> None:
    """Tell the guard which run is in flight, if any."""
    pipe = _guard().stdin
    assert pipe is not None
    with contextlib.suppress(OSError):
        os.write(pipe.fileno(), f"{mark} {group}\n".encode() if mark else b"\n")


@cache
def _guard() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )


def _marked(mark: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == mark:
                found.append(process)
    return found


if __name__ == "__main__":
    in_flight: list[str] = []
    for line in sys.stdin:
        in_flight = line.split()
    if in_flight:
        end(in_flight[0], int(in_flight[1]))
