"""Puts a process into a view."""

from __future__ import annotations

import os

from trainbisect_probe.isolation import laying
from trainbisect_probe.isolation.view import KERNEL_FOLDERS, LANDLOCK, MOUNTS, PYTHON, View

# Each protection imports only its own modules: this is on the way to every run, and the kernel's need Linux.
_uncovered: list[int] = []  # in a warm server and its children: the mount namespace in which nothing is covered
_is_adapted = False  # whether Python's file functions have been replaced in this process


def enter(view: View, is_server: bool = False) -> None:
    """It holds for every program that this process starts. A warm server leaves it for each run's own."""
    if view.protection == MOUNTS:
        from trainbisect_probe.isolation import mounts

        host = _uncovered.pop() if _uncovered else mounts.leave_host()
        mounts.enter(view, host)
        if not is_server:
            os.close(host)
            mounts.drop_privileges()
            laying.lay(view)
        else:
            _uncovered.append(host)
        return
    from trainbisect_probe.isolation.mirror import LinkMirror

    if _is_adapted:
        adapt_python(view)
    LinkMirror(view).create()
    if view.protection == LANDLOCK:
        from trainbisect_probe.isolation import landlock

        landlock.restrict([*view.shared, *KERNEL_FOLDERS])


def adapt_python(view: View) -> None:
    """For each Python process in the view."""
    global _is_adapted
    from trainbisect_probe.isolation import moves

    if view.protection != MOUNTS:
        from trainbisect_probe.isolation import redirect
        from trainbisect_probe.isolation.mirror import LinkMirror

        redirect.start(LinkMirror(view), has_landlock=view.protection != PYTHON)
    if not _is_adapted:
        moves.install()
    _is_adapted = True
