"""The append-only record of measurements, from which an interrupted search carries on.

Each line is `{"version": 1, "checksum": ..., "record": {"context": ..., "measurement": {...}}}`. The checksum is the
CRC-32 of the record as compact JSON. Numbers that are not finite are the strings "nan", "inf" and "-inf".
"""

import fcntl
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.store.measurements import from_stored, to_stored
from trainbisect.values.measurement import Measurement

# Adding a field with a default does not change the version: readers skip the fields that they do not know.
VERSION = 1


class Journal:
    def __init__(self, folder: Path, key: str) -> None:
        is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,127}", key)
        name = key if is_plain else hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
        self.path = folder / f"{name}.jsonl"

    def append(self, context: str, measurement: Measurement) -> None:
        """The measurement is on disk when this returns."""
        record = {"context": context, "measurement": to_stored(measurement)}
        line = _compact({"version": VERSION, "checksum": _checksum(record), "record": record}) + b"\n"
        with self._errors_explained("write"):
            self._write(line)

    def read(self) -> list[tuple[str, Measurement]]:
        """Every sound line of this version, in the order written."""
        with self._errors_explained("read"), suppress(FileNotFoundError), self.path.open("rb") as file:
            return [entry for line in file if (entry := _parse(line))]
        return []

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


def _parse(line: bytes) -> tuple[str, Measurement] | None:
    try:
        entry = json.loads(line)
        record = entry["record"]
        if entry["version"] != VERSION or entry["checksum"] != _checksum(record):
            return None
        return record["context"], decode(Measurement, from_stored(record["measurement"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _checksum(record: Any) -> str:
    return f"{zlib.crc32(_compact(record)):08x}"
