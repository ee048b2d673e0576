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

    @classmethod
    def read(cls, scratch: Path) -> "ProbeEvents":
        entries = []
        with contextlib.suppress(FileNotFoundError), (scratch / EVENTS_FILE).open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # a process that was killed may leave half a line
                    entries.append(json.loads(line))
        return cls(tuple(entries))

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["kind"] == kind]

    def files(self, *uses: str) -> set[str]:
        """The uses are those of trainbisect_probe/inputs.py."""
        return {entry["path"] for entry in self.of_kind("file") if entry["use"] in uses}
