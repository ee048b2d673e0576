"""Reports which files a script uses, so that the tool can tell its inputs.

A use is "read", or "found" if it only asked whether the file exists.
"""

from __future__ import annotations

import contextlib
import functools
import genericpath
import os
import sys
from collections import Counter
from collections.abc import Callable
from importlib.util import source_from_cache
from typing import Any

from trainbisect_probe.import_hooks import once_imported

# A script that uses more than this in one way has a data set of single files.
_MOST_FILES = 2000
_NEVER_DATA_SETS = (".py", ".yaml", ".yml", ".toml", ".cfg", ".ini")


class FileWatcher:
    def __init__(
        self, folders: list[str], ignored: list[str], system: list[str], copy: str, report: Callable[..., None]
    ) -> None:
        libraries = (sys.prefix, os.path.dirname(os.__file__))
        self._inside = _prefixes(folders)
        self._ignored = _prefixes([*ignored, *libraries])
        self._system = _prefixes([*system, sys.base_prefix])
        self._copy = copy  # where mounts are forbidden, the run works in its copy of the files
        self._has_connected = False
        self._report = report
        self._seen: set[tuple[str, str]] = set()
        self._counts: Counter[str] = Counter()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[2], int):
            if not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                self._note(arguments[0], "read")
        elif event in ("sqlite3.connect", "ctypes.dlopen"):
            self._note(arguments[0], "read")
        elif event == "import" and arguments[1]:  # only a compiled module comes with its file
            self._note(arguments[1], "read")
        elif event == "socket.connect" and not self._has_connected and isinstance(arguments[1], tuple):
            self._has_connected = True
            self._report("connection")

    def watch_test(self, owners: list[Any], name: str) -> None:
        """Compiled code opens files unseen. But a script first asks whether its cache exists."""
        original = getattr(owners[0], name)

        @functools.wraps(original)
        def test(*arguments: Any, **options: Any) -> Any:
            if arguments:
                self._note(arguments[0], "found")
            return original(*arguments, **options)

        for owner in owners:
            setattr(owner, name, test)

    def watch_pathlib(self, pathlib: dict[str, Any]) -> None:
        for name in ("exists", "is_file", "is_dir"):
            self.watch_test([pathlib["Path"]], name)

    def _note(self, name: object, use: str) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        try:
            path = os.path.abspath(os.fsdecode(name)).replace(self._copy, "", 1)
            if path.endswith(".pyc") and use == "read":  # an import opens the source only when this is out of date
                path = source_from_cache(path)
            is_over = self._counts[use] >= _MOST_FILES and not path.endswith(_NEVER_DATA_SETS)
            if is_over or (path, use) in self._seen or not self._is_users(path):
                return
        except (OSError, ValueError, TypeError):
            return
        self._seen.add((path, use))
        self._counts[use] += 1
        with contextlib.suppress(OSError, ValueError):
            self._report("file", path=path, use=use, changed=os.stat(path).st_mtime)

    def _is_users(self, path: str) -> bool:
        folder = os.path.join(path, "")
        if folder.startswith(self._ignored) or "__pycache__" in path:
            return False
        if path.startswith(self._inside):
            return True
        # Code from anywhere else, such as an editable install, is the user's too.
        return "-packages/" not in folder and (path.endswith(".py") or not folder.startswith(self._system))


def watch(folders: list[str], ignored: list[str], system: list[str], copy: str, report: Callable[..., None]) -> None:
    watcher = FileWatcher(folders, ignored, system, copy, report)
    sys.addaudithook(watcher.audit)
    for name in ("exists", "isfile", "isdir"):
        watcher.watch_test([os.path, genericpath], name)  # pickle looks for them in the second
    once_imported("pathlib", watcher.watch_pathlib)


def watch_for(paths: list[str], copy: str, report: Callable[..., None]) -> None:
    """Report these few files when they are opened, wherever they lie."""
    left = set(paths)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
            with contextlib.suppress(OSError, ValueError):
                path = os.path.abspath(os.fsdecode(arguments[0])).replace(copy, "", 1)
                if (path := source_from_cache(path) if path.endswith(".pyc") else path) in left:
                    left.remove(path)
                    report("uncommitted", path=path)

    sys.addaudithook(audit)


def _prefixes(folders: list[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)
