"""The view that the tool asks for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

# The three protections, the strongest first.
MOUNTS, LANDLOCK, PYTHON = "mounts", "landlock", "python"
KERNEL_FOLDERS = ("/dev", "/proc", "/sys")


class View(SimpleNamespace):  # a dataclass or a NamedTuple would add 20 ms of imports to each run
    """All paths are absolute, with no symbolic link among their folders."""

    protection: str
    copy: str  # an empty folder. What the run writes to /a/b is kept in a/b under it
    folder: str  # where the run starts
    shared: list[str]  # writes to these are real
    named: list[str]  # the places that the command names, where it is most likely to write
    in_memory: list[str]  # the user's folders in /dev/shm, where runs must otherwise be free to write
    hidden: list[str]  # the run does not see these
    # For each working tree: its top, the revision's tree, the names to remove, and those to copy from there.
    laid: Sequence[tuple[str, str, list[str], list[str]]] = ()

    def writes_for_real(self, path: str) -> bool:
        return is_within(path, self.shared) or (is_within(path, KERNEL_FOLDERS) and not is_within(path, self.in_memory))

    def replaced(self, **fields: object) -> View:
        return View(**{**vars(self), **fields})


def is_within(path: str, folders: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple(os.path.join(folder, "") for folder in folders))


def lineage(path: str) -> list[str]:
    """For /a/b, that is /, /a and /a/b."""
    parent = os.path.dirname(path)
    return [path] if parent == path else [*lineage(parent), path]
