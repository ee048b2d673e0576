"""Where a run without data says what it assumed, or that it cannot go on."""

from __future__ import annotations

import linecache
import os
import sys
from typing import Callable, NoReturn

from trainbisect_probe.counts.stacks import calling_stack

_assume: Callable[[str], None]
_refuse: Callable[[str, str], NoReturn]


def report_to(assumed: Callable[[str], None], refused: Callable[[str, str], NoReturn]) -> None:
    global _assume, _refuse
    _assume, _refuse = assumed, refused


def assume(what: str) -> None:
    _assume(what)


def refuse(what: str, next_step: str = "count it on a real device, without --device meta") -> NoReturn:
    """It ends the process, since a script may catch an exception and go on."""
    stack = calling_stack()
    file, _, line = stack[-1]
    place, code = f"{os.path.basename(file)}:{line}", linecache.getline(file, line).strip()[:120]
    script = os.path.abspath(sys.argv[0])
    for _, _, own in [frame for frame in stack if os.path.abspath(frame[0]) == script != os.path.abspath(file)][-1:]:
        place += f", called from {os.path.basename(script)}:{own},"
    _refuse(f"{place} {what}: {code}", next_step)
