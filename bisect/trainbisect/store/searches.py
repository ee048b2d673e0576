"""Finished searches, kept beside the results so that the site can show them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import UnreadableError
from trainbisect.base.redaction import MASK
from trainbisect.store.json_files import read_versioned
from trainbisect.store.migrations import upgraded_search_file
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.redacted import redacted, without_logs, without_output, words_of
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable

SCHEMA = 2
FOLDER = "searches"
# The content is JSON, but asv warns about any .json file under results/ that is not its own.
SUFFIX = ".search"
_Record = TypeVar("_Record", bound=SearchRecord | ComparisonRecord)


def save_search(results: Path, record: SearchRecord) -> Path:
    """Asking the same question again on the same machine replaces the earlier answer."""
    path = results / FOLDER / f"{_question(record)}{SUFFIX}"
    write_search_file(path, {"search": encode(without_logs(without_output(record)))})
    if MASK in record.workload:  # a release that did not know this secret stored it in full, under another name
        for other in set(path.parent.glob(f"*{SUFFIX}")) - {path}:
            with suppress(UnreadableError):
                if _question(load_search(other)) == path.stem:
                    other.unlink()
    return path


def load_search(path: Path) -> SearchRecord:
    return without_secrets(without_output(decode(SearchRecord, read_search_file(path).get("search"))))


def write_search_file(path: Path, document: dict[str, Any]) -> None:
    write_file(path, json.dumps({"schema": SCHEMA, **document}, allow_nan=False) + "\n")


def read_search_file(path: Path) -> dict[str, Any]:
    """The JSON in the newest version, whichever the file has."""
    return upgraded_search_file(read_versioned(path, "schema", SCHEMA))


def without_secrets(record: _Record) -> _Record:
    """Hide secrets again after reading, since the release that wrote the file may have recognised fewer."""
    return redacted(record, [*words_of(record.command), *words_of(record.workload)])


def load_searches(results: Path) -> tuple[list[SearchRecord], list[Unreadable]]:
    """The searches, newest first, and the files that were skipped."""
    records, unreadable = [], []
    for path in sorted((results / FOLDER).glob(f"*{SUFFIX}")):
        try:
            records.append(load_search(path))
        except UnreadableError as error:
            unreadable.append(Unreadable(str(path.relative_to(results)), str(error)))
    newest: dict[str, SearchRecord] = {}
    for record in sorted(records, key=lambda record: record.finished, reverse=True):
        newest.setdefault(_question(record), record)  # two that differed only in a secret are now one
    return list(newest.values()), unreadable


def _question(record: SearchRecord) -> str:
    """The name of its file: a digest of what was asked, and on which machine."""
    metrics = sorted(outcome.metric.name for outcome in record.outcomes)
    question = [record.history, record.workload, record.good.id, record.bad.id, record.machine.name, metrics]
    question += filter(None, [record.benchmark_version, record.env_name])
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:12]
