"""Ends every process that a run started, also those that left its process group, as torchrun's workers do.

Run as a program, it is the guard that does so when the tool itself is killed, and then removes the runs' folders.
It waits for its stdin to close.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import psutil

from trainbisect.base.removal import remove

MARK = "TRAINBISECT_RUN"  # a variable that every descendant inherits
_STARTING = threading.Lock()


class Tree:
    """A process and those that descend from it. Each process of the machine is asked for its parent only once."""

    def __init__(self, root: psutil.Process) -> None:
        self.members = [root]
        self._known = {root.pid}

    def update(self) -> None:
        running, parents = set(psutil.pids()), {}
        for pid in running - self._known:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                parents[process] = process.ppid()
        self._known = running
        members = [each for each in self.members if each.pid in running and each.is_running()]
        for member in members:  # which grows meanwhile
            members += [process for process, parent in parents.items() if parent == member.pid]
        self.members = members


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
    _tell("run", threading.get_ident(), mark and [mark, group])


def remove_at_the_end(*folders: Path) -> None:
    for folder in folders:
        _tell("folder", str(folder), True)


def _tell(kind: str, name: str | int, value: object) -> None:
    with _STARTING:
        pipe = _guard().stdin
    assert pipe is not None
    with contextlib.suppress(OSError):
        os.write(pipe.fileno(), json.dumps([kind, name, value]).encode() + b"\n")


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


def _stand_guard() -> None:
    latest = {(kind, name): value for kind, name, value in map(json.loads, sys.stdin)}
    for run in (value for (kind, _), value in latest.items() if kind == "run" and value):
        end(*run)
    for folder in (name for kind, name in latest if kind == "folder"):
        with contextlib.suppress(OSError):
            remove(Path(folder))


if __name__ == "__main__":
    _stand_guard()
