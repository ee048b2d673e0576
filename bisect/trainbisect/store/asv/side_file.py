"""The side record of an asv result file: what asv's format cannot hold.

It is a file of its own because asv drops unknown keys when it rewrites a result file, and refuses unknown columns.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.store.json_files import read_versioned
from trainbisect.values.metric import FailureKind
from trainbisect.values.results import Conditions, Result
from trainbisect.values.revision import Revision

SCHEMA = 1
SUFFIX = ".trainbisect"  # asv reads only .json


@dataclass(frozen=True)
class CellNote:
    # The cell as written, in JSON. Once stock asv has measured it again the two differ, and the remark is void.
    cell: str
    non_finite: float | None = None  # in asv's format NaN means skipped, and an infinity makes `asv publish` hang
    failure: FailureKind | None = None
    reason: str | None = None
    raw: tuple[float, ...] | None = None  # samples that are not in the metric's unit, so not for asv's statistics


@dataclass(frozen=True)
class StoredRun:
    group: str
    version: str
    params: tuple[str, ...]
    conditions: Conditions
    remarks: Mapping[str, CellNote]  # by benchmark


@dataclass(frozen=True)
class SideRecord:
    revision: Revision
    release: str | None = None
    runs: tuple[StoredRun, ...] = ()
    # A result file has room for one version of each benchmark. These are from before a metric's meaning changed.
    superseded: tuple[Result, ...] = ()

    def with_run(self, new: StoredRun) -> "SideRecord":
        runs = []
        for run in self.runs:
            same_cells = run.params == new.params or run.version != new.version
            kept = {name: remark for name, remark in run.remarks.items() if not (same_cells and name in new.remarks)}
            if kept:
                runs.append(replace(run, remarks=kept))
        return replace(self, runs=(*runs, new))


def side_path(result_path: Path) -> Path:
    return result_path.with_suffix(SUFFIX)


def load_side(result_path: Path) -> SideRecord | None:
    path = side_path(result_path)
    return decode(SideRecord, read_versioned(path, "schema", SCHEMA)) if path.exists() else None


def save_side(result_path: Path, record: SideRecord) -> None:
    text = json.dumps({"schema": SCHEMA, **encode(record)}, allow_nan=False, separators=(",", ":"))
    write_file(side_path(result_path), text + "\n")
