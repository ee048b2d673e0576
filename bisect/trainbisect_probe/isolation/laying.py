"""Gives a run the revision's files where the user's working tree lies. Only the run's own view is changed.

It uses `posix` directly, since the functions of `os` may be redirected.
"""

from __future__ import annotations

import _imp
import contextlib
import errno
import os
import posix
import stat
import sys
from collections.abc import Callable, Sequence
from io import FileIO

from trainbisect_probe.isolation.view import MOUNTS, View, lineage

# Python tells an edit by a file's size and second of change. So that second is made from the content, in this span.
_FIRST_SECOND, _SECONDS = 10**9, 5 * 10**8


def lay(view: View, prepare: Callable[[str], object] = str) -> None:
    """The process must be in the view. `prepare` makes the folders above a path the run's own."""
    root = "" if view.protection == MOUNTS else view.copy
    for top, tree, removed, written in view.laid:
        if any(view.writes_for_real(f"{top}/{name}") for name in (*removed, *written)):
            raise OSError(errno.EPERM, "writes there are real", top)
        for path in (f"{top}/{name}" for name in removed):
            prepare(path)
            if _has_plain_folders(root + path):
                _remove(root + path)
                _remove_empty_folders(root + path, keep=lineage(root + top) + lineage(root + view.folder))
        plain: set[str] = set()
        for name in written:
            if (folder := os.path.dirname(place := f"{root}{top}/{name}")) not in plain:
                prepare(f"{top}/{name}")
                if not _has_plain_folders(place, make=True):
                    raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
                plain.add(folder)
            if _remove(place):
                _copy(f"{tree}/{name}", place)


def in_view(words: Sequence[str], view: View) -> list[str]:
    """Without mounts, an absolute path leads a program to the user's own file. These lead to the revision's."""
    if view.protection == MOUNTS:
        return list(words)
    laid = {f"{top}/{name}" for top, _, _, written in view.laid for name in written}

    def moved(word: str) -> str:
        flag, equals, value = ("", "", word) if word.startswith("/") else word.partition("=")
        real = os.path.realpath(value) if value.startswith("/") else ""
        return flag + equals + view.copy + real if real in laid else word

    return list(map(moved, words))


def redirect_imports(view: View) -> None:
    """Likewise for Python's path, since an import opens its files past the redirected functions."""
    parents = {os.path.dirname(f"{top}/{name}") for top, _, *names in view.laid for each in names for name in each}
    changed = {folder for parent in parents for folder in lineage(parent)}
    for_a_folder = sys.path_hooks[-1]

    def hook(path: str) -> object:
        if (real := os.path.realpath(path)) not in changed:
            raise ImportError
        return for_a_folder(view.copy + real)

    if changed:
        sys.path_hooks.insert(0, hook)  # type: ignore[arg-type]
        sys.path_importer_cache.clear()


def _has_plain_folders(place: str, make: bool = False) -> bool:
    """A link on the way could lead to where writes are real."""
    for folder in lineage(place)[1:-1]:
        try:
            if not stat.S_ISDIR(posix.lstat(folder).st_mode):
                return False
        except FileNotFoundError:
            if not make:
                return False
            posix.mkdir(folder)
    return True


def _remove(place: str) -> bool:
    """A folder stays if it holds anything, as it would under `git checkout`."""
    try:
        if stat.S_ISDIR(posix.lstat(place).st_mode):
            with contextlib.suppress(OSError):
                posix.rmdir(place)
                return True
            return False
        posix.unlink(place)
    except FileNotFoundError:
        pass
    return True


def _remove_empty_folders(place: str, keep: list[str]) -> None:
    with contextlib.suppress(OSError):
        while (place := os.path.dirname(place)) not in keep:
            posix.rmdir(place)


def _copy(source: str, place: str) -> None:
    status = posix.lstat(source)
    if stat.S_ISLNK(status.st_mode):
        posix.symlink(posix.readlink(source), place)
        return
    with FileIO(source) as original, FileIO(place, "x") as copy:
        content = memoryview(original.readall())
        done = 0
        while done < len(content):
            done += copy.write(content[done:])
    posix.chmod(place, stat.S_IMODE(status.st_mode))
    if place.endswith(".py"):
        second = _FIRST_SECOND + int.from_bytes(_imp.source_hash(0, content), "little") % _SECONDS
        posix.utime(place, (second, second))
