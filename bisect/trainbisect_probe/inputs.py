"""Reports which of the user's files a script reads and writes, so that an edit to one ends the reuse of old values."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.util import source_from_cache

# A script that reads more than this is reading a data set, one file at a time.
_MOST_FILES = 2000


def watch(folders: list[str], ignored: list[str], report: Callable[..., None]) -> None:
    inside = tuple(os.path.join(folder, "") for folder in folders)
    outside = tuple(os.path.join(folder, "") for folder in (*ignored, sys.prefix, os.path.dirname(os.__file__)))
    seen: set[tuple[str, bool]] = set()

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if event != "open" or len(seen) >= _MOST_FILES:
            return
        name, _, flags = arguments
        if not isinstance(name, (str, bytes, os.PathLike)) or not isinstance(flags, int):
            return
        try:
            path = os.path.abspath(os.fsdecode(name))
            if path.endswith(".pyc"):  # an import opens the source only when this is out of date
                path = source_from_cache(path)
        except (OSError, ValueError):
            return
        written = bool(flags & (os.O_WRONLY | os.O_RDWR))
        # Code from anywhere else, such as an editable install, is the user's too.
        is_users = path.startswith(inside) or (path.endswith(".py") and "-packages" not in path)
        if is_users and not path.startswith(outside) and (path, written) not in seen:
            seen.add((path, written))
            report("file", path=path, written=written)

    sys.addaudithook(note)
