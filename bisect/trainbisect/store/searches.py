"""Finished searches, kept beside the results so that the site can show them."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import CorruptError, UnreadableError
from trainbisect.base.redaction import MASK
from trainbisect.store.json_files import read_versioned
from trainbisect.store.measurements import from_stored, to_stored
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.redacted import redacted, without_output, words_of
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable

SCHEMA = 1
FOLDER = "searches"
# The content is JSON, but asv warns about any .json file under results/ that is not its own.
SUFFIX = ".search"
_PARAMS_AS_FIELDS = ("device", "precision")  # format 1 has these two beside `params`
_Record = TypeVar("_Record", bound=SearchRecord | ComparisonRecord)


def save_search(results: Path, record: SearchRecord) -> Path:
    """Asking the same question again on the same machine replaces the earlier answer."""
    path = results / FOLDER / f"{_question(record)}{SUFFIX}"
    write_file(path, json.dumps({"schema": SCHEMA, "search": search_to_stored(record)}, allow_nan=False) + "\n")
    if MASK in record.workload:  # the first release may have stored it with the secret, and so under another name
        for other in set(path.parent.glob(f"*{SUFFIX}")) - {path}:
            with suppress(UnreadableError):
                if _question(load_search(other)) == path.stem:
                    other.unlink()
    return path


def load_search(path: Path) -> SearchRecord:
    return without_secrets(without_output(search_from_stored(read_versioned(path, "schema", SCHEMA).get("search"))))


def search_to_stored(record: SearchRecord) -> dict[str, Any]:
    record = without_output(record)
    search: dict[str, Any] = encode(replace(record, measurements=()))
    search["measurements"] = list(map(to_stored, record.measurements))
    return search | {name: record.params.get(name) for name in _PARAMS_AS_FIELDS}


def search_from_stored(search: Any) -> SearchRecord:
    try:
        measurements = list(map(from_stored, search["measurements"]))
        params = search["params"] if "params" in search else _described_params(search)
    except (LookupError, TypeError, AttributeError) as error:
        raise CorruptError(f"not a stored search ({type(error).__name__}: {error})") from error
    return decode(SearchRecord, {**search, "measurements": measurements, "params": params})


def without_secrets(record: _Record) -> _Record:
    """For what was read: the release that stored it may have known fewer of their spellings."""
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
    metrics = sorted(outcome.metric.name for outcome in record.outcomes)
    question = [record.history, record.workload, record.good.id, record.bad.id, record.machine.name, metrics]
    question += filter(None, [record.benchmark_version, record.env_name])
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:12]


def _described_params(search: Mapping[str, Any]) -> dict[str, str]:
    """A file from before `params` has them only in words: "NAME, [MODEL, [RUNTIME,]] DEVICE, PRECISION, SIZE"."""
    if search["benchmark"] is None:
        return {}
    words = search["workload"].split(", ")
    described = dict(zip(("model", "runtime"), words[1:-3], strict=False), size=words[-1])
    return described | {name: search[name] for name in _PARAMS_AS_FIELDS if search[name]}
