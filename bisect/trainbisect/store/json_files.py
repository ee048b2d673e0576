"""Reads JSON files that may be truncated, huge or something else altogether."""

import json
from pathlib import Path
from typing import Any

from trainbisect.base.errors import CorruptError, UnreadableError
from trainbisect.base.formatting import size_text

# Parsed JSON takes about ten times its size in memory, and asv's files for the largest suites are a few MB.
SIZE_LIMIT = 64 * 2**20


def read_object(path: Path) -> dict[str, Any]:
    try:
        if not path.is_file():  # reading a pipe would never end
            raise UnreadableError("not a plain file")
        if path.stat().st_size > SIZE_LIMIT:
            raise UnreadableError(f"larger than the limit of {size_text(SIZE_LIMIT)}")
        content = path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror or "cannot be read") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise CorruptError(f"not valid JSON ({error})") from error
    if not isinstance(document, dict):
        raise CorruptError("not a JSON object")
    return document


def read_versioned(path: Path, key: str, newest: int) -> dict[str, Any]:
    document = read_object(path)
    version = document.get(key)
    if not isinstance(version, int) or version < 1:
        raise CorruptError(f'no format "{key}"')
    if version > newest:
        raise UnreadableError(f"format {version} is newer than this trainbisect reads ({newest})")
    return document
