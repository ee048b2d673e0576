"""Finds in a run's output a write that its view refused. The kernel tells only the program that tried it."""

import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect_probe.isolation.view import KERNEL_FOLDERS, MOUNTS, View, is_within

# Mounts refuse a read-only place, another user's file, and the removal of a mount. Landlock has one answer.
_OF_MOUNTS = re.compile("|".join(map(os.strerror, (errno.EROFS, errno.EOVERFLOW, errno.EBUSY))))
_OF_LANDLOCK = re.compile(os.strerror(errno.EACCES))
_QUOTED = re.compile(r"""['"\u2018`]([^'"\u2019`]+)['"\u2019`]""")
_ABSOLUTE = re.compile(r"""(?<=\s)/[^\s:'"]+""")
_BY_A_SHELL = re.compile(r"(?:: |cannot create )([^\s:]+): [^:]+$")
_BY_A_LIBRARY = re.compile(r"os error \d|errno:? \d|code: \d", re.IGNORECASE)  # which may name no path
_NOT_EXECUTABLE = 126  # a shell's status for a program that it may not run, which it tells in the same words


def raise_denial(view: View, output_tail: str, status: int) -> None:
    """Such a run says nothing about the revision, even if the script went on without that write."""
    denials = _OF_MOUNTS if view.protection == MOUNTS else _OF_LANDLOCK
    for line in filter(denials.search, output_tail.splitlines() if status != _NOT_EXECUTABLE else ()):
        paths = list(_paths_in(line, view))
        denied = next((path for path in paths if _is_protected(path, view)), None)
        if denied or (status and not paths and _BY_A_LIBRARY.search(line)):
            # To remove or replace what is allowed is to write to the folder above it.
            needed = os.path.dirname(denied) if denied and denied in view.shared else denied
            raise SetupError(
                f"the run was stopped from changing {denied or 'one of your files'}",
                f"| {line.strip()[:300]}",
                "runs never change your files, and on this machine that write cannot go to the run's own copy",
                next_step=f"have it write under {{tmp}} ($TRAINBISECT_TMP), or add --allow-write {needed or 'PATH'}",
            )


def _paths_in(line: str, view: View) -> Iterator[str]:
    for pattern in (_QUOTED, _BY_A_SHELL, _ABSOLUTE):
        yield from (os.path.normpath(os.path.join(view.folder, name)) for name in pattern.findall(line))


def _is_protected(path: str, view: View) -> bool:
    """Whether the user could write there, and the run could not."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    is_shared = is_within(os.path.realpath(path), [*view.shared, *KERNEL_FOLDERS]) and path not in view.shared
    return not is_shared and os.access(nearest, os.W_OK)
