"""asv's result file, format 2: a row for each benchmark, whose columns hold a cell for each combination of parameters.

asv's own `Results` class trusts what it reads and does not write atomically, so it is not used here.
"""

import itertools
import json
import math
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import msgspec

from trainbisect.base.errors import CorruptError
from trainbisect.store.asv.side_file import CellNote, SideRecord, StoredRun
from trainbisect.store.json_files import read_versioned
from trainbisect.store.migrations import upgraded_asv_result
from trainbisect.values.results import Result, ResultFile, Status
from trainbisect.values.revision import Revision

VERSION = 2
OF_A_RELEASE = ".release"  # in place of .json, since asv would look a release up in git
STATS = ("stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat")
COLUMNS = ("result", "params", "version", "started_at", "duration", *STATS, "samples", "profile")
# A failed build is one null for all combinations, so a tiny file can claim any number of them.
COMBINATION_LIMIT = 100_000
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, OSError)

Document = dict[str, Any]
Row = dict[str, Any]


def load_document(path: Path) -> Document:
    return upgraded_asv_result(read_versioned(path, "version", VERSION))


def rows(document: Document) -> dict[str, Row]:
    columns = document["result_columns"]
    return {name: dict(zip(columns, row, strict=False)) for name, row in document["results"].items()}


def parse(document: Document, side: SideRecord | None, is_commit: bool = True) -> ResultFile:
    try:
        names = document["commit_hash"], document["params"]["machine"], document["env_name"]
        commit, machine, env_name = msgspec.convert(names, tuple[str, str, str])
        if side is None or side.revision.id != commit:
            date = datetime.fromtimestamp(document["date"] / 1000, timezone.utc)
            side = SideRecord(Revision(commit, date, is_commit=is_commit))
        remarks = {(name, run.params): (run, note) for run in side.runs for name, note in run.remarks.items()}
        results = tuple(result for name, row in rows(document).items() for result in _results(name, row, remarks))
    except _MALFORMED as error:
        raise CorruptError(f"not an asv result file ({type(error).__name__}: {error})") from error
    return ResultFile(side.revision, machine, env_name, (*side.superseded, *results), side.release)


def _results(
    name: str, row: Row, remarks: dict[tuple[str, tuple[str, ...]], tuple[StoredRun, CellNote]]
) -> Iterator[Result]:
    axes = msgspec.convert(row.get("params") or [], list[list[str]])
    count = math.prod(map(len, axes))
    if count > COMBINATION_LIMIT:
        raise ValueError(f"{name} has more than {COMBINATION_LIMIT} combinations")
    version = msgspec.convert(row.get("version"), str | None)
    columns = (row.get(column) or [None] * count for column in ("result", "stats_q_25", "stats_q_75"))
    for params, cell, low, high in zip(itertools.product(*axes), *columns, strict=True):
        status, value = _meaning(cell)
        quartiles = None if low is None or high is None or not math.isfinite(high - low) else (float(low), float(high))
        run, remark = remarks.get((name, params), (None, None))
        if run is None or remark is None or run.version != version or remark.cell != json.dumps(cell):
            yield Result(name, version, params, status, value, quartiles)
            continue
        if remark.non_finite is not None:
            status, value = Status.MEASURED, remark.non_finite
        reason = remark.reason or ""
        yield Result(name, version, params, status, value, quartiles, remark.failure, reason, run.conditions)


def _meaning(cell: float | None) -> tuple[Status, float | None]:
    if cell is None:
        return Status.FAILED, None
    return (Status.SKIPPED, None) if math.isnan(cell) else (Status.MEASURED, float(cell))


def merged_axes(declared: list[list[str]], old: list[list[str]]) -> list[list[str]]:
    if len(old) != len(declared):
        return declared
    return [list(dict.fromkeys([*new, *kept])) for new, kept in zip(declared, old, strict=True)]


def with_cell(old: Row, version: str, axes: list[list[str]], params: tuple[str, ...], cell: Row) -> Row:
    """The row with one combination replaced. Results of another version of the benchmark go, as in asv."""
    if old.get("version") != version or len(old.get("params") or []) != len(axes):
        old = {"params": [[] for _ in axes]}
    old_combinations = list(itertools.product(*(old.get("params") or [])))
    axes = merged_axes(axes, old.get("params") or [])
    row = {**old, "params": axes, "version": version}
    for column in ("result", *STATS, "samples"):
        cells = dict(zip(old_combinations, old.get(column) or itertools.repeat(None), strict=False))
        cells[params] = cell.get(column)
        unmeasured = math.nan if column == "result" else None
        values = [cells.get(combination, unmeasured) for combination in itertools.product(*axes)]
        row[column] = values if any(value is not None for value in values) else None
    return row


def document_text(document: Document, new_rows: dict[str, Row]) -> str:
    table = {}
    for name, row in new_rows.items():
        values = [row.get(column) for column in COLUMNS]
        while values and values[-1] is None:
            values.pop()
        table[name] = values
    return json.dumps({**document, "result_columns": COLUMNS, "results": table}, separators=(",", ":")) + "\n"
