"""Finds the lines of a log that belong to one step."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

_STEP = rb"""(?i)(?<![a-z_])(?:global[_ ])?(?:step|iter|iteration)["']?\s*[:=#\[]?\s*["']?0*%d(?!\w|[.,]\d)"""
_LONGEST_LINE = 2**16


def lines_of_step(output: Path, step: int) -> Iterator[bytes]:
    mentions_step = re.compile(_STEP % step)
    with output.open("rb") as file:
        for chunk in iter(partial(file.readline, _LONGEST_LINE), b""):
            for line in filter(mentions_step.search, re.sub(rb"\x1b\[[0-9;]*m", b"", chunk).splitlines()):
                # Without the step, whose words would otherwise be read as part of the next name.
                yield mentions_step.sub(b";", line) + b"\n"
