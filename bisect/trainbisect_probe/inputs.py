"""Reports which files a script uses, so that the tool can tell its inputs, and what one run leaves for the next.

A use is "read", "written", "fetched" (downloaded or unpacked), "found" (it asked whether it exists) or "missing".
"""

from __future__ import annotations

import functools
import genericpath
import os
import sys
from collections import Counter
from collections.abc import Callable
from importlib.util import source_from_cache
from types import FrameType
from typing import Any

from trainbisect_probe.import_hooks import once_imported

# A script that uses more than this in one way has a data set of single files.
_MOST_FILES = 2000
_NEVER_DATA_SETS = (".py", ".yaml", ".yml", ".toml", ".cfg", ".ini")
# In the names of libraries' functions. The first is in tarfile and in zipfile.
_FETCHING = ("_extract_member", "download", "urlretrieve", "decompress")

# Where torch.save and safetensors leave Python: the module, the function, and the position of its path.
_SAVING = (("torch.serialization", "_open_zipfile_writer", 0), ("safetensors.torch", "serialize_file", 1))


class FileWatcher:
    def __init__(self, folders: list[str], ignored: list[str], system: list[str], report: Callable[..., None]) -> None:
        libraries = (sys.prefix, os.path.dirname(os.__file__))
        self._inside = _prefixes(folders)
        self._ignored = _prefixes([*ignored, *libraries])
        self._system = _prefixes([*system, sys.base_prefix])
        self._libraries = _prefixes([*libraries, os.path.dirname(__file__)])
        self._report = report
        self._seen: set[tuple[str, str]] = set()
        self._counts: Counter[str] = Counter()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[2], int):
            name, _, flags = arguments
            if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                self._note(name, "read")
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._note(name, "written")
        elif event == "os.rename":
            self._note(arguments[1], "written")
        elif event == "os.mkdir" and not os.path.lexists(arguments[0]):  # compiled code may then fill it unseen
            self._note(arguments[0], "written")
        elif event == "sqlite3.connect":
            self._note(arguments[0], "read")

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

    def watch_saving(self, name: str, position: int, library: dict[str, Any]) -> None:
        """For a function that hands the path at that position to compiled code."""
        if original := library.get(name):

            @functools.wraps(original)
            def save(*arguments: Any, **options: Any) -> Any:
                if len(arguments) > position:
                    self._note(arguments[position], "written")
                return original(*arguments, **options)

            library[name] = save

    def watch_pathlib(self, pathlib: dict[str, Any]) -> None:
        for name in ("exists", "is_file", "is_dir"):
            self.watch_test([pathlib["Path"]], name)

    def watch_downloads(self, client: dict[str, Any]) -> None:
        original = client["HTTPResponse"].begin

        @functools.wraps(original)
        def begin(response: Any) -> None:
            original(response)
            if response.status == 200 and response.length:
                self._report("download", size=response.length)

        client["HTTPResponse"].begin = begin

    def _note(self, name: object, use: str) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        try:
            path = os.path.abspath(os.fsdecode(name))
            if path.endswith(".pyc") and use == "read":  # an import opens the source only when this is out of date
                path = source_from_cache(path)
            is_over = self._counts[use] >= _MOST_FILES and not path.endswith(_NEVER_DATA_SETS)
            if is_over or (path, use) in self._seen or not self._is_users(path):
                return
        except (OSError, ValueError, TypeError):
            return
        self._seen.add((path, use))
        self._counts[use] += 1
        try:
            changed = os.stat(path).st_mtime
        except (OSError, ValueError):
            changed, use = 0.0, "written" if use == "written" else "missing"
        frame: FrameType | None = sys._getframe(1)
        while frame and self._is_library(frame.f_code.co_filename):
            if use == "written" and any(word in frame.f_code.co_name for word in _FETCHING):
                use = "fetched"
            frame = frame.f_back
        caller = [os.path.abspath(frame.f_code.co_filename), frame.f_lineno] if frame else None
        self._report("file", path=path, use=use, changed=changed, caller=caller)

    def _is_users(self, path: str) -> bool:
        folder = os.path.join(path, "")
        if folder.startswith(self._ignored) or "__pycache__" in path:
            return False
        if path.startswith(self._inside):
            return True
        # Code from anywhere else, such as an editable install, is the user's too.
        return "-packages/" not in folder and (path.endswith(".py") or not folder.startswith(self._system))

    def _is_library(self, file: str) -> bool:
        return file.startswith(("<", *self._libraries)) or "-packages/" in file


def watch(folders: list[str], ignored: list[str], system: list[str], report: Callable[..., None]) -> None:
    watcher = FileWatcher(folders, ignored, system, report)
    sys.addaudithook(watcher.audit)
    for name in ("exists", "isfile", "isdir"):
        watcher.watch_test([os.path, genericpath], name)  # pickle looks for them in the second
    once_imported("pathlib", watcher.watch_pathlib)
    for module, function, position in _SAVING:
        once_imported(module, functools.partial(watcher.watch_saving, function, position))
    once_imported("http.client", watcher.watch_downloads)


def _prefixes(folders: list[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)
