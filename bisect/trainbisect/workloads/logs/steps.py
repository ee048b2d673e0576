"""Finds the lines of a log that belong to one step."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

_STEP = (
    rb"""(?i)(?<![a-z_])(?<!\bms/)(?<!\bs/)(?<!sec/)(?<!time/)(?<!per )(?:global[_ ])?(?:step|iter|iteration)"""
    rb"""["']?\s{0,80}(?:[:=#\[]\s{0,80})?["']?0{0,12}%d(?!\w|[.,]\d)"""
)
_LONGEST_LINE = 2**16


def lines_of_step(output: Path, step: int) -> Iterator[bytes]:
    mentions_step = re.compile(_STEP % step)
    before_a_name = re.compile(_STEP % step + rb"(?= (?!took|takes)[a-z_])")
    with output.open("rb") as file:
        for chunk in iter(partial(file.readline, _LONGEST_LINE), b""):
            for line in filter(mentions_step.search, re.sub(rb"\x1b\[[0-9;]*m", b"", chunk).splitlines()):
                # Marked off, since "step10" would otherwise be read as part of the next name.
                yield before_a_name.sub(rb"\g<0>;", line) + b"\n"
