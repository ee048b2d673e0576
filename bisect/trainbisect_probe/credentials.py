"""Reports the variables that may be credentials, so that the tool can hide their values wherever they are printed.

A launcher may have set them before this process began, and a script may load them, as from a .env file. Which of them
are secrets is for the tool to say.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any


def start(options: Mapping[str, str], report: Callable[..., None]) -> None:
    keyword, putenv = re.compile(options["keyword"]), os.putenv
    reported: set[tuple[str, str]] = set()

    def note(variables: Mapping[str, str]) -> None:
        # An address may hold a password under any name.
        new = {pair for pair in variables.items() if keyword.search(pair[0]) or "://" in pair[1]} - reported
        if new:
            reported.update(new)
            report("credentials", variables=dict(new))

    def set_variable(name: Any, value: Any, /) -> None:
        putenv(name, value)
        note({os.fsdecode(name): os.fsdecode(value)})  # at once, since the run may be killed

    note(os.environ)
    for owner in (os, os.environ, os.environb):  # in Python 3.8 the last two have their own
        if hasattr(owner, "putenv"):
            setattr(owner, "putenv", set_variable)  # noqa: B010 - only 3.8 declares it
