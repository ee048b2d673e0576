"""The files that a command takes from the working tree at every revision."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError


def files_under(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not os.path.exists(path):
            raise SetupError(
                f"{os.path.relpath(path)} cannot be held: there is no such file", next_step="correct the path"
            )
        yield from [path] * path.is_file()
        for folder, inner, names in os.walk(path):
            inner[:] = sorted({*inner} - {".git", "__pycache__"})
            yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def state_of(paths: Iterable[Path]) -> str:
    """Changes with any edit to them."""
    return digest(
        [(file, status.st_size, status.st_mtime_ns) for file in files_under(paths) for status in [file.stat()]]
    )
