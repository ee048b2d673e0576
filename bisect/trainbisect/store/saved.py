"""The user's own searches and comparisons, a file for each call.

A search's file is also a stored search of a results folder, and the other way round, so either can be copied over.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import CorruptError
from trainbisect.base.redaction import redact_source
from trainbisect.store.searches import SUFFIX, read_search_file, without_secrets, write_search_file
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
    call = _Call(saved.finished, saved.folder and redact_source(saved.folder))
    kind = "search" if isinstance(saved.record, SearchRecord) else "comparison"
    write_search_file(folder / f"{saved.id}{SUFFIX}", {**encode(call), kind: encode(without_output(saved.record))})


def saved_files(folder: Path) -> dict[str, Path]:
    """By id. Names with a dot in front are what macOS and editors leave beside a file."""
    return {path.stem: path for path in sorted(folder.glob(f"[!.]*{SUFFIX}"))}


def read_saved(path: Path, with_runs: bool = True) -> SavedSearch:
    """Secrets are hidden. Most of that work is in the runs, so a caller that needs none can leave them out."""
    document = read_search_file(path)
    call = decode(_Call, document)
    record: SearchRecord | ComparisonRecord
    if document.get("comparison"):
        record, finished = decode(ComparisonRecord, document["comparison"]), call.finished
        if record.search and not with_runs:
            record = replace(record, search=replace(record.search, measurements=()))
    else:
        record = decode(SearchRecord, document.get("search"))
        finished = call.finished or record.finished
        if not with_runs:
            record = replace(record, measurements=())
    if finished is None or finished.tzinfo is None:
        raise CorruptError("it does not say when it finished")
    return SavedSearch(path.stem, finished, call.folder, without_secrets(record))
