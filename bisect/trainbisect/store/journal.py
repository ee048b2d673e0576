"""The append-only record of measurements, from which an interrupted search carries on.

Each line is `{"version": 2, "checksum": ..., "record": ...}`. A record is a run, `{"context": ..., "search": ...,
"measurement": {...}}`, or the state of a search, `{"state": {...}}`. The checksum is the CRC-32 of the record as
compact JSON. Numbers that are not finite are the strings "nan", "inf" and "-inf".
"""

import fcntl
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import SetupError
from trainbisect.store.migrations import upgraded_journal_record
from trainbisect.values.measurement import Measurement

# Adding a field with a default does not change the version: readers skip the fields that they do not know.
VERSION = 2


@dataclass(frozen=True)
class JournalRun:
    context: str
    measurement: Measurement
    search: str = ""  # the id of the search that made it


@dataclass(frozen=True)
class SearchState:
    """Written when a search begins, and again when it ends."""

    id: str
    question: str  # a digest of its ends and options
    seed: str
    earlier: int  # it may reuse this many of the journal's first runs
    reusable: str  # a digest of the positions of those runs that were still valid
    finished: bool = False
    limit: int | None = None  # the limit on measurements, if that is what ended it


class Journal:
    def __init__(self, folder: Path, key: str) -> None:
        is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,127}", key)
        name = key if is_plain else hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
        self.path = folder / f"{name}.jsonl"

    def append(self, context: str, measurement: Measurement, search: str = "") -> None:
        """The measurement is on disk when this returns."""
        self._append({"context": context, "search": search, "measurement": encode(measurement)})

    def append_state(self, state: SearchState) -> None:
        self._append({"state": encode(state)})

    def read(self) -> list[tuple[str, Measurement]]:
        """The context and the measurement of each run."""
        return [(each.context, each.measurement) for each in self.records() if isinstance(each, JournalRun)]

    def records(self) -> list[JournalRun | SearchState]:
        """In the order written. Lines that are damaged, or of a newer version, are skipped."""
        with self._errors_explained("read"), suppress(FileNotFoundError), self.path.open("rb") as file:
            return [entry for line in file if (entry := _parse(line))]
        return []

    def _append(self, record: dict[str, Any]) -> None:
        line = _compact({"version": VERSION, "checksum": _checksum(record), "record": record}) + b"\n"
        with self._errors_explained("write"):
            self._write(line)

    def _write(self, line: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + line if is_torn else line)
            file.flush()
            os.fsync(file.fileno())
        if size == 0:
            # A new file survives a power cut only once its folder is on disk too.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextmanager
    def _errors_explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"cannot {verb} the journal {self.path}"
            advice = "make room or fix the permissions there, or set TRAINBISECT_JOURNAL to another folder"
            raise SetupError(cause, error.strerror or str(error), next_step=advice) from None


def _parse(line: bytes) -> JournalRun | SearchState | None:
    try:
        entry = json.loads(line)
        record = entry["record"]
        if entry["version"] not in range(1, VERSION + 1) or entry["checksum"] != _checksum(record):
            return None
        record = upgraded_journal_record(record, entry["version"])
        if "state" in record:
            return decode(SearchState, record["state"])
        measurement = decode(Measurement, record["measurement"])
        return JournalRun(record["context"], measurement, record.get("search", ""))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _checksum(record: Any) -> str:
    return f"{zlib.crc32(_compact(record)):08x}"
