"""Finished searches, kept beside the results so that the site can show them."""

import hashlib
import json
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import UnreadableError
from trainbisect.store.json_files import check_version, read_object
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable

SCHEMA = 1
FOLDER = "searches"
# The content is JSON, but asv warns about any .json file under results/ that is not its own.
SUFFIX = ".search"


def save_search(results: Path, record: SearchRecord) -> Path:
    """Asking the same question again on the same machine replaces the earlier answer."""
    metrics = sorted(outcome.metric.name for outcome in record.outcomes)
    question = [record.history, record.workload, record.good.id, record.bad.id, record.machine.name, metrics]
    digest = hashlib.sha256(json.dumps(question).encode()).hexdigest()[:12]
    path = results / FOLDER / f"{digest}{SUFFIX}"
    write_file(path, json.dumps({"schema": SCHEMA, "search": encode(record)}, allow_nan=False) + "\n")
    return path


def load_search(path: Path) -> SearchRecord:
    document = read_object(path)
    check_version(document, "schema", SCHEMA)
    return decode(SearchRecord, document.get("search"))


def load_searches(results: Path) -> tuple[list[SearchRecord], list[Unreadable]]:
    """The searches, newest first, and the files that were skipped."""
    records, unreadable = [], []
    for path in sorted((results / FOLDER).glob(f"*{SUFFIX}")):
        try:
            records.append(load_search(path))
        except UnreadableError as error:
            unreadable.append(Unreadable(str(path.relative_to(results)), str(error)))
    return sorted(records, key=lambda record: record.finished, reverse=True), unreadable
