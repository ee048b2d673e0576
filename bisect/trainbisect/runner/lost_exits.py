"""Finds a script that failed although the command exited with 0, as a shell does behind `| tee`."""

import signal
from typing import Any, NamedTuple

from trainbisect.values.probe_events import ProbeEvents


class LostExit(NamedTuple):
    code: int  # as in ProcessExit
    traceback: str


def lost_exit(events: ProbeEvents, training_pid: int | None) -> LostExit | None:
    """A Python parent sees its child's status, and decides for itself. A script that is started again is a retry."""
    python = {entry["pid"] for entry in events.of_kind("process")}
    of_shells = {each["name"]: each for each in events.of_kind("started") if each["parent"] not in python}
    exits = {entry["pid"]: entry for entry in events.of_kind("exited")}
    importers = {entry["pid"] for entry in events.of_kind("import")}
    for started in of_shells.values():
        pid = started["pid"]
        if found := _failure(started, exits.get(pid), pid == training_pid, pid in importers):
            return found
    return None


def _failure(started: dict[str, Any], exited: dict[str, Any] | None, trained: bool, imported: bool) -> LostExit | None:
    if started["program"] in ("-c", "-", "") and not trained:  # which is how a shell script asks what is installed
        return None
    if exited is None:  # a server in the background is meant to be killed
        return LostExit(-signal.SIGKILL, "") if trained or (imported and started["is_piped"]) else None
    # A helper's status is its answer, as from a script that looks for a GPU.
    is_failure = exited["traceback"] or (exited["status"] and (trained or imported))
    return LostExit(exited["status"], exited["traceback"]) if is_failure else None
