"""Keeps what a script gets from `tempfile` in the run's own folder."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping


def start(options: Mapping[str, object], report: Callable[..., None]) -> None:
    if "tempfile" in sys.modules:  # a process that was forked warm remembers the TMPDIR of another run
        vars(sys.modules["tempfile"])["tempdir"] = None
