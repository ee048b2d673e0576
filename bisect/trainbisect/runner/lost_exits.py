"""Finds a script that failed although the command exited with 0, as a shell does behind `| tee`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from trainbisect.values.probe_events import STATUS_FILES, ProbeEvents, StepProgress


class LostExit(NamedTuple):
    code: int  # as in ProcessExit
    traceback: str


def lost_exit(events: ProbeEvents, scratch: Path, has_fallbacks: bool) -> LostExit | None:
    """A Python parent sees its child's status, and decides for itself. `has_fallbacks` is as in Launch."""
    parents = {entry["pid"]: entry["parent"] for entry in events.of_kind("process")}
    trained = {entry["pid"] for kind in ("trainer", "loop") for entry in events.of_kind(kind)}
    trained |= {progress.pid} if (progress := StepProgress.read(scratch)) else set()
    imported = {entry["pid"] for entry in events.of_kind("import")}
    trained, imported = ({*pids, *map(parents.get, pids)} for pids in (trained, imported))  # with their launchers

    def attempt_at(started: dict[str, Any]) -> tuple[object, ...]:
        may_be_retried_otherwise = has_fallbacks and not started["is_piped"]
        return started["program"], None if may_be_retried_otherwise else started["arguments"]

    of_shells = (each for each in events.of_kind("started") if parents.get(each["pid"]) not in parents)
    exits = {entry["pid"]: entry for entry in events.of_kind("exited")}
    for started in {attempt_at(each): each for each in of_shells}.values():
        pid = started["pid"]
        # With `python -c`, a shell script asks what is installed. A helper that fails may be meant to.
        matters = pid in trained or (pid in imported and started["program"] not in ("-c", "-", ""))
        if (exited := exits.get(pid)) is None:
            if pid in trained or (matters and started["is_piped"]):  # a server in the background is meant to be killed
                return LostExit(-signal.SIGKILL, "")
            continue
        raised_unseen = started["is_piped"] and started["program"].endswith(".py") and exited["traceback"]
        if (matters or raised_unseen) and (status := _status(exited, scratch)):
            return LostExit(status, exited["traceback"])
    return None


def _status(exited: dict[str, Any], scratch: Path) -> int:
    with suppress(OSError, IndexError):
        return (scratch / f"{STATUS_FILES}{exited['pid']}").read_bytes()[0]
    return int(exited["status"])
