"""The step that a line of a log belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

_STEP = (
    rb"""(?i)(?<![a-z_])(?<!\bms/)(?<!\bs/)(?<!sec/)(?<!time/)(?<!per )(?:global[_ ])?(?:step|iter|iteration)"""
    rb"""["']?\s{0,80}(?:[:=#\[]\s{0,80})?["']?0{0,12}%b(?!\w|[.,]\d)"""
)
_ANY_STEP = re.compile((_STEP % rb"([0-9]{1,12})").decode())
_ANY_EPOCH = re.compile(r"""(?i)(?<![a-z_])epoch["']?\s{0,80}(?:[:=#\[]\s{0,80})?([0-9]{1,12})(?!\w)""")
_LONGEST_LINE = 2**16


def step_in(line: str) -> int | None:
    match = _ANY_STEP.search(line)
    return int(match[1]) if match else None


def place_of(line: str) -> tuple[int, int]:
    """Its epoch and its step, with -1 for one that it does not name."""
    epoch, step = _ANY_EPOCH.search(line), step_in(line)
    return int(epoch[1]) if epoch else -1, -1 if step is None else step


@dataclass
class StepCount:
    """How many steps a training made, by the lines with its loss. Their numbers may start again in each epoch."""

    steps: int = 0
    interval: int = 0  # between two lines: so many more may have been made
    _last: int = 0

    def add(self, step: int) -> None:
        more = step - self._last if step >= self._last else step
        self.steps, self.interval, self._last = self.steps + more, max(self.interval, more), step


def lines_of_step(output: Path, step: int) -> Iterator[bytes]:
    mentions_step = re.compile(_STEP % (b"%d" % step))
    before_a_name = re.compile(mentions_step.pattern + rb"(?= (?!took|takes)[a-z_])")
    with output.open("rb") as file:
        for chunk in iter(partial(file.readline, _LONGEST_LINE), b""):
            for line in filter(mentions_step.search, re.sub(rb"\x1b\[[0-9;]*m", b"", chunk).splitlines()):
                # Marked off, since "step10" would otherwise be read as part of the next name.
                yield before_a_name.sub(rb"\g<0>;", line) + b"\n"
