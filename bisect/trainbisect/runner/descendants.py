"""Ends every process that a run started, also those that left its process group, as torchrun's workers do.

Run as a program, it is the guard that does so when the tool itself is killed: it waits for its stdin to close.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from functools import cache

import psutil

MARK = "TRAINBISECT_RUN"  # a variable that every descendant inherits
_STARTING = threading.Lock()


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
    """Tell the guard which run this thread has in flight, if any."""
    with _STARTING:
        pipe = _guard().stdin
    run = f"{mark} {group}" if mark else ""
    assert pipe is not None
    with contextlib.suppress(OSError):
        os.write(pipe.fileno(), f"{threading.get_ident()} {run}\n".encode())


@cache
def _guard() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        # Whatever ends this process by its mark must leave the guard to end the runs, which have marks of their own.
        env={name: value for name, value in os.environ.items() if name != MARK},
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
    in_flight = {thread: run for thread, *run in map(str.split, sys.stdin)}
    for run_mark, run_group in filter(None, in_flight.values()):
        end(run_mark, int(run_group))
