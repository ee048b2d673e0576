"""What the probe does as a process ends, and how it ends one whose script would go on."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

_actions: list[Callable[[], None]] = []


def at_end(action: Callable[[], None]) -> None:
    atexit.register(action)
    _actions.append(action)


def end_now(last: Callable[[], None], status: int = 0) -> NoReturn:
    """Not by an exception: a script may catch that, wait for threads that never end, or save a model in `finally`."""
    for action in (*_actions, _flush_files, last):
        with contextlib.suppress(Exception):
            action()
    os._exit(status)


def end_all_ranks() -> NoReturn:
    """From one rank, for a run that has shown enough. A launcher ends the others only if this one seems to fail."""
    end_now(lambda: None, status=int(os.environ.get("WORLD_SIZE", "1") != "1"))


def _flush_files() -> None:
    """The script may keep its metrics in a file that is still open."""
    # By type, since isinstance would wake lazy objects.
    files = [each for each in gc.get_objects() if type(each) in (io.TextIOWrapper, io.BufferedWriter)]
    for file in (sys.stdout, sys.stderr, *files):
        with contextlib.suppress(Exception):
            if file in (sys.stdout, sys.stderr) or file.seekable():  # a pipe might block
                file.flush()
