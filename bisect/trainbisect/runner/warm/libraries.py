"""The libraries that a cold run imported, and which of those a warm process may hold for several revisions."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.redaction import redact

_SCHEMA = 2
_Variables = Mapping[str, str | None]  # None for one that was removed


@dataclass(frozen=True)
class ImportStage:
    variables: _Variables  # all that the run had changed by then
    modules: tuple[str, ...]


@dataclass(frozen=True)
class Imports:
    """The field names are those of the probe's report, and of the warm process's request."""

    stages: tuple[ImportStage, ...] = ()
    blocked: tuple[str, ...] = ()  # modules that the run marked as absent

    @staticmethod
    def load(path: Path) -> "Imports | None":
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            return decode(Imports, stored) if stored["schema"] == _SCHEMA else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, path: Path) -> None:
        write_file(path, json.dumps({"schema": _SCHEMA, **encode(self)}))

    def without_secrets(self) -> "Imports":
        """A credential is never stored, so whatever was imported after one was set is left to each run."""

        def is_public(stage: ImportStage) -> bool:
            lines = [f"{name}={value or ''}" for name, value in stage.variables.items()]
            return list(map(redact, lines)) == lines

        return replace(self, stages=tuple(takewhile(is_public, self.stages)))

    def __iter__(self) -> Iterator[tuple[str, _Variables]]:
        return ((module, stage.variables) for stage in self.stages for module in stage.modules)


def shared_imports(runs: Sequence[Imports], packages: Collection[str]) -> Imports:
    """What every run imported, up to the first module that two imported with other variables set.

    So a warm run pays for any import that only some revisions make, and a variable that only some set has its effect.
    """
    if not runs or any(set(run.blocked) != set(runs[0].blocked) for run in runs):
        return Imports()
    by_run = [dict(iter(run)) for run in runs]

    def is_alike(imported: tuple[str, _Variables]) -> bool:
        return all(each.get(imported[0], imported[1]) == imported[1] for each in by_run)

    # Any later module might import the one that differs.
    allowed = [{module for module, _ in takewhile(is_alike, run)} for run in runs]
    shared = set.intersection(*allowed)
    kept = [each for each in runs[0] if each[0] in shared and each[0].partition(".")[0] not in packages]
    stages = (ImportStage(its, tuple(name for name, _ in group)) for its, group in groupby(kept, lambda each: each[1]))
    return Imports(tuple(stages), runs[0].blocked)
