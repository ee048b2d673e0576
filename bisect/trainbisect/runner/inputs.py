"""The user's files that a run depends on. A measurement holds only while they stay the same."""

import hashlib
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

ABSENT = "absent"
# Above this it is data or weights, too slow to read for every run; its size and time of change stand in.
_LARGEST_HASHED_BYTES = 2**23
# The coarsest file systems keep times to two seconds, so a younger file could change again unnoticed.
_SETTLED_SECONDS = 3


def file_digest(path: str) -> str:
    try:
        status = Path(path).stat()
        if not Path(path).is_file():
            return ABSENT
        if status.st_size > _LARGEST_HASHED_BYTES:
            return f"{status.st_size}@{status.st_mtime_ns}"
        is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        return _hash(path, (status.st_ino, status.st_ctime_ns) if is_settled else object())
    except OSError:
        return ABSENT


def digests(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): file_digest(str(path)) for path in paths}


@lru_cache(maxsize=2**14)
def _hash(path: str, version: object) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20]
