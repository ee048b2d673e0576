"""A folder of the mirror, as `os.scandir` lists it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any


class Listing:
    """`prefix` begins each entry's path, and `folder` is where they lie. The two differ for a descriptor."""

    def __init__(self, entries: Any, prefix: Any, folder: Any) -> None:
        self._entries, self._prefix, self._folder = entries, prefix, folder

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return _Entry(next(self._entries), self._prefix, self._folder)

    def __enter__(self) -> Listing:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries.close()


class _Entry:
    """An `os.DirEntry` that has the user's path, and for which a placeholder is no link."""

    def __init__(self, entry: os.DirEntry[Any], prefix: Any, folder: Any) -> None:
        self.name, self.path, self.inode = entry.name, os.path.join(prefix, entry.name), entry.inode
        self._entry, self._folder = entry, folder

    def __fspath__(self) -> Any:
        return self.path

    def is_symlink(self) -> bool:
        return self._entry.is_symlink() and os.path.islink(os.path.join(self._folder, self.name))

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_dir(follow_symlinks=follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_file(follow_symlinks=follow_symlinks or not self.is_symlink())

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._entry.stat(follow_symlinks=follow_symlinks or not self.is_symlink())
