"""The user's files that a run depends on. A measurement holds only while they stay the same."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

# Above this it is data or weights, too slow to read for every run; its size and time of change stand in.
_LARGEST_HASHED_BYTES = 2**23
_SCRIPTS = (".py", ".sh", ".bash")


def file_digest(path: str) -> str:
    try:
        status = Path(path).stat()
        if not Path(path).is_file():
            return "absent"
        if status.st_size > _LARGEST_HASHED_BYTES:
            return f"{status.st_size}@{status.st_mtime_ns}"
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20]
    except OSError:
        return "absent"


def digests(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): file_digest(str(path)) for path in paths}


def inputs_of(named: Mapping[str, str], read: Iterable[str], written: set[str], started: float) -> dict[str, str]:
    """`named` was taken before the run. What changed during the run is its output, unless it is a script."""
    inputs = {}
    for path in {*named, *read} - written:
        if path.endswith(_SCRIPTS) or not _changed_since(path, started):
            inputs[path] = named.get(path) or file_digest(path)
    return {path: value for path, value in sorted(inputs.items()) if value != "absent"}


def _changed_since(path: str, moment: float) -> bool:
    try:
        return Path(path).stat().st_mtime >= moment
    except OSError:
        return True
