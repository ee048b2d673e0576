"""What the probe saw in one run, from all of its processes."""

import contextlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainbisect_probe.steps.progress import SECONDS_BETWEEN_WRITES

EVENTS_FILE = "events.jsonl"
STATUS_FILES = "status-"  # and a process id. The one byte in each is that process's exit status
PROGRESS_FILE = "progress.json"


@dataclass(frozen=True)
class StepProgress:
    """How far a run's training has come."""

    steps: int
    total: int | None  # that it is to make, where it says so
    limit: int | None  # after which it will be ended
    seconds: float  # since its first step ended
    is_over: bool  # the probe has ended it, and nothing else of the command is to be run
    pid: int

    @classmethod
    def read(cls, scratch: Path) -> "StepProgress | None":
        with contextlib.suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((scratch / PROGRESS_FILE).read_bytes()))
        return None

    @property
    def steps_at_most(self) -> int:
        """The training may have come further since it last told of its progress."""
        return self.steps + 1 + math.ceil(2 * SECONDS_BETWEEN_WRITES / (self.step_seconds or math.inf))

    @property
    def step_seconds(self) -> float | None:
        return self.seconds / (self.steps - 1) if self.steps > 1 else None


@dataclass(frozen=True)
class ProbeEvents:
    entries: tuple[dict[str, Any], ...]
    copy: str = ""  # where mounts are forbidden, a run works under this folder, so its own paths begin with it
    output: str = ""  # the end of what the run printed

    @classmethod
    def read(cls, scratch: Path) -> "ProbeEvents":
        entries, copy = [], str((scratch / "copy").resolve())
        as_written = json.dumps(copy)[1:-1].encode()
        with contextlib.suppress(FileNotFoundError), (scratch / EVENTS_FILE).open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # a process that was killed may leave half a line
                    entries.append(json.loads(line.replace(as_written, b"")))
        return cls(tuple(entries), copy)

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["kind"] == kind]
