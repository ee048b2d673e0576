"""Finds in a run's output where its view got in the way. The kernel tells only the program that it refused."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect_probe.isolation.view import KERNEL_FOLDERS, MOUNTS, View, is_within

# Mounts refuse a read-only place, another user's file, and the removal of a mount. Landlock has one answer.
_OF_MOUNTS = re.compile("|".join(map(os.strerror, (errno.EROFS, errno.EOVERFLOW, errno.EBUSY))))
_OF_LANDLOCK = re.compile(os.strerror(errno.EACCES))
_BUSY, _MISSING = os.strerror(errno.EBUSY), os.strerror(errno.ENOENT)
_QUOTED = re.compile(r"""['"\u2018`]([^'"\u2019`]+)['"\u2019`]""")
_ABSOLUTE = re.compile(r"""(?<=\s)/[^\s:'"]+""")
_BY_A_SHELL = re.compile(r"(?:: |cannot create )([^\s:]+): [^:]+$")
_BY_A_LIBRARY = re.compile(r"os error \d|errno:? \d|code: \d", re.IGNORECASE)  # which may name no path
_NOT_EXECUTABLE = 126  # a shell's status for a program that it may not run, which it tells in the same words


def raise_denial(view: View, stale_reads: Sequence[str], output_tail: str, status: int) -> None:
    """Such a run says nothing about the revision, even if the script went on without that write."""
    for denied, line in denials(view, output_tail, status):
        # To remove or replace what is allowed is to write to the folder above it.
        needed = os.path.dirname(denied) if denied in view.shared else denied
        raise SetupError(
            f"the run was stopped from changing {denied or 'one of your files'}",
            f"| {line.strip()[:300]}",
            "runs never change your files, and on this machine that write cannot go to the run's own copy",
            next_step=f"have it write under {{tmp}} ($TRAINBISECT_TMP), or add --allow-write {needed or 'PATH'}",
        )
    unseen = _sought_in_vain(view, output_tail) if status and view.protection != MOUNTS else []
    for path in (*stale_reads, *unseen):
        raise SetupError(
            f"Python wrote {path}, and then other code looked for it among your own files",
            "this machine forbids mounts, so a shell or compiled code sees the run's copy only by a relative path",
            next_step="use a relative path or {tmp} ($TRAINBISECT_TMP), and let nothing else read that file meanwhile",
        )


def denials(view: View, output_tail: str, status: int) -> Iterator[tuple[str, str]]:
    """Each refused path, which is empty where the message names none, with that message."""
    words = _OF_MOUNTS if view.protection == MOUNTS else _OF_LANDLOCK
    for line in filter(words.search, output_tail.splitlines() if status != _NOT_EXECUTABLE else ()):
        names = _names_in(line)
        paths = [_absolute(name, view) for name in names if not _is_runs_own(name, view)]
        paths = [path for path in paths if os.path.lexists(path) or _BUSY not in line]  # only a mount is busy
        yield from ((path, line) for path in paths if _is_protected(path, view))
        if status and not names and _BY_A_LIBRARY.search(line):
            yield "", line


def _sought_in_vain(view: View, output_tail: str) -> list[str]:
    lines = (line for line in output_tail.splitlines() if _MISSING in line)
    paths = (name for line in lines for name in _names_in(line) if os.path.isabs(name))
    return [path for path in paths if os.path.exists(view.copy + path) and not os.path.lexists(path)]


def _names_in(line: str) -> list[str]:
    return [name for pattern in (_QUOTED, _BY_A_SHELL, _ABSOLUTE) for name in pattern.findall(line)]


def _absolute(name: str, view: View) -> str:
    return os.path.normpath(os.path.join(view.folder, name))


def _is_runs_own(name: str, view: View) -> bool:
    """Whether the name leads to no link in the mirror, so that any program could write there."""
    place = view.copy + _absolute(name, view)
    return view.protection != MOUNTS and not os.path.isabs(name) and os.path.realpath(place) == place


def _is_protected(path: str, view: View) -> bool:
    """Whether the user could write there, and the run could not."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    is_shared = is_within(os.path.realpath(path), [*view.shared, *KERNEL_FOLDERS]) and path not in view.shared
    return not is_shared and os.access(nearest, os.W_OK)
