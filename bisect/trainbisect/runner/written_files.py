"""Remembers which revision's run wrote which file, from one call of the tool to the next."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from filelock import FileLock

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.config.folders import journal_folder
from trainbisect.runner.inputs import file_digest

# Beside the journal, since `clean` must not make the tool forget.
_NAME = "written.json"
_MOST_FILES = 10_000


@dataclass(frozen=True)
class WrittenFile:
    digest: str
    revision: str | None  # None for a download or a copy, which no revision shaped


def written_files() -> dict[str, WrittenFile]:
    with suppress(OSError, ValueError):
        return decode(dict[str, WrittenFile], json.loads((journal_folder() / _NAME).read_bytes()))
    return {}


def remember(files: Mapping[str, WrittenFile]) -> None:
    # Where this folder cannot be written, the journal says so.
    with suppress(OSError):
        journal_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(journal_folder() / f"{_NAME}.lock"):
            known = {path: file for path, file in written_files().items() if path not in files} | dict(files)
            if len(known) > _MOST_FILES:
                unchanged = [(path, file) for path, file in known.items() if file_digest(path) == file.digest]
                known = dict(unchanged[-_MOST_FILES // 2 :])
            write_file(journal_folder() / _NAME, json.dumps(encode(known)))
