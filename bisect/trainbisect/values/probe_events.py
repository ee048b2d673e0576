"""What the probe saw in one run, from all of its processes."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EVENTS_FILE = "events.jsonl"


@dataclass(frozen=True)
class ProbeEvents:
    entries: tuple[dict[str, Any], ...]
    copy: str = ""  # where mounts are forbidden, a run works under this folder, so its own paths begin with it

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
