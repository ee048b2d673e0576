"""The user's own searches and comparisons, a file for each call.

A search's file is also a stored search of a results folder, and the other way round, so either can be copied over.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import CorruptError
from trainbisect.base.redaction import redact_source
from trainbisect.store.json_files import read_versioned
from trainbisect.store.searches import SCHEMA, SUFFIX, search_from_stored, search_to_stored, without_secrets
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.redacted import without_output
from trainbisect.values.records.saved import SavedSearch
from trainbisect.values.records.search import SearchRecord


@dataclass(frozen=True)
class _Call:
    finished: datetime | None = None
    folder: str | None = None


def write_saved(folder: Path, saved: SavedSearch) -> None:
    """No lock is needed: each call has an id, and so a file, of its own."""
    document = {"schema": SCHEMA, **encode(_Call(saved.finished, saved.folder and redact_source(saved.folder)))}
    if isinstance(saved.record, SearchRecord):
        document["search"] = search_to_stored(saved.record)
    else:
        search = saved.search and search_to_stored(saved.search)
        document["comparison"] = encode(without_output(replace(saved.record, search=None))) | {"search": search}
    write_file(folder / f"{saved.id}{SUFFIX}", json.dumps(document, allow_nan=False) + "\n")


def saved_files(folder: Path) -> dict[str, Path]:
    """By id. Names with a dot in front are what macOS and editors leave beside a file."""
    return {path.stem: path for path in sorted(folder.glob(f"[!.]*{SUFFIX}"))}


def read_saved(path: Path, with_runs: bool = True) -> SavedSearch:
    """Without secrets. A list has no use for each search's runs, and hiding theirs is most of the work."""
    document = read_versioned(path, "schema", SCHEMA)
    call = decode(_Call, document)
    record: SearchRecord | ComparisonRecord
    if isinstance(stored := document.get("comparison"), Mapping):
        search = _search(stored["search"], with_runs) if stored.get("search") else None
        record, finished = replace(decode(ComparisonRecord, {**stored, "search": None}), search=search), call.finished
    else:
        record = _search(document.get("search"), with_runs)
        finished = call.finished or record.finished
    if finished is None or finished.tzinfo is None:
        raise CorruptError("it does not say when it finished")
    return SavedSearch(path.stem, finished, call.folder, without_secrets(record))


def _search(stored: Any, with_runs: bool) -> SearchRecord:
    record = search_from_stored(stored)
    return record if with_runs else replace(record, measurements=())
