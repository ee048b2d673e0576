"""Where a run without data says what it assumed, or that it cannot go on."""

from __future__ import annotations

import linecache
import os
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
    file, _, line = calling_stack()[-1]
    code = linecache.getline(file, line).strip()[:120]
    _refuse(f"{os.path.basename(file)}:{line} {what}: {code}", next_step)
