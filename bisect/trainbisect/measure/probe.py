"""The tool's side of the probe: what to watch in a run, and what was seen."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainbisect.errors import SetupError
from trainbisect.measure.suite import PROBE
from trainbisect.measure.workload import Launch
from trainbisect.redaction import redact
from trainbisect.values.runtime import Runtime

_SCHEMA = 1


def request(runtime: Runtime, launch: Launch, scratch: Path, cache: Path) -> dict[str, str]:
    """Write the probe's request. Returns the variable that points to it."""
    fields = {
        "schema": _SCHEMA,
        "packages": runtime.packages,
        "absent": [*runtime.dropped, *runtime.not_yet],
        "roots": runtime.import_roots,
        "bytecode": cache / "bytecode",
        "findings": scratch / "findings.jsonl",
        "user_folders": launch.user_folders,
        "ignored_folders": [cache, scratch, PROBE, runtime.tree, Path.home() / ".cache"],
        "watchers": launch.watchers,
    }
    (scratch / "probe.json").write_text(json.dumps(fields, default=str))
    return {"TRAINBISECT_PROBE": str(scratch / "probe.json")}


@dataclass(frozen=True)
class Findings:
    entries: tuple[dict[str, Any], ...]

    @classmethod
    def read(cls, scratch: Path) -> "Findings":
        entries = []
        with contextlib.suppress(FileNotFoundError), (scratch / "findings.jsonl").open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # a process that was killed may leave half a line
                    entries.append(json.loads(line))
        return cls(tuple(entries))

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["kind"] == kind]

    def files(self, written: bool) -> set[str]:
        return {entry["path"] for entry in self.of_kind("file") if entry["written"] == written}

    def raise_refusal(self) -> None:
        """The probe stopped the script from doing harm. How the run then ended says nothing about the revision."""
        for entry in self.of_kind("refusal"):
            raise SetupError(redact(entry["cause"]), entry["detail"], next_step=entry["next_step"])

    def prove(self, runtime: Runtime, launch: Launch) -> tuple[str, ...]:
        """Refuse a run that did not use the revision under test. Returns what a reader must be told."""
        imports = self.of_kind("import")
        if not imports and not launch.uses_tree:
            raise SetupError(
                f"the command never imported {' or '.join(runtime.packages[:5]) or 'anything'} from the revision",
                "so no revision can change what it measures (replacing PYTHONPATH can hide the revision too)",
                next_step="import it in the script, name the project with --package or --repo, or use {source}",
            )
        roots = [root.resolve() for root in runtime.import_roots]
        for entry in imports:
            if not any(Path(entry["file"]).parent.resolve().is_relative_to(root) for root in roots):
                raise SetupError(
                    f"{entry['package']} was imported from {entry['file']}, not from the revision under test",
                    next_step="remove what loads that copy first, such as a .pth file or a change to sys.modules",
                )
        others = {entry["python"] for entry in imports if Path(entry["python"]).parent != runtime.python.parent}
        return tuple(
            f"The command ran {python}, whose packages are not the ones recorded here. Name it with --python."
            for python in sorted(others)
        )
