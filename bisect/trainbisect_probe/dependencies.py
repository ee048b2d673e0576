"""Notes which libraries a run imported, and the variables that it had set by then, for warm starts."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end


class _ImportLog:
    def __init__(self) -> None:
        self._variables: dict[str, str | None] = {}  # replaced on each change, so that earlier imports keep theirs
        # A variable that is put back counts as unchanged: some code empties the whole environment for a moment.
        self._given: dict[str, str | None] = dict(os.environ)
        self._imports: dict[str, Mapping[str, str | None]] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self._imports.pop(name, None)  # an earlier look may only have asked whether it exists
        self._imports[name] = self._variables

    def watch(self, function: str) -> None:
        original = getattr(os, function)

        def change(name: Any, *value: Any) -> None:
            original(name, *value)
            key, new = os.fsdecode(name), os.fsdecode(value[0]) if value else None
            if _is_importing_a_library():
                self._given[key] = new
            else:
                changed = {**self._variables, key: new}
                self._variables = {key: new for key, new in changed.items() if self._given.get(key) != new}

        for owner in (os, os.environ):  # in Python 3.8 the second has its own
            if hasattr(owner, function):
                setattr(owner, function, change)

    def stages(self) -> list[dict[str, Any]]:
        """The libraries' modules in order, in groups between which the variables changed."""
        stages: list[dict[str, Any]] = []
        for name, variables in list(self._imports.items()):
            if "-packages" in _file_of(sys.modules.get(name)):
                if not stages or stages[-1]["variables"] != variables:
                    stages.append({"variables": variables, "modules": []})
                stages[-1]["modules"].append(name)
        return stages


def start(options: Mapping[str, int], report: Callable[..., None]) -> None:
    if os.getppid() != options["parent"]:  # only the command's own process is ever forked
        return
    log, pid = _ImportLog(), os.getpid()
    sys.meta_path.insert(0, log)
    log.watch("putenv")
    log.watch("unsetenv")

    def note() -> None:
        if os.getpid() == pid:
            blocked = [name for name, module in list(sys.modules.items()) if module is None]
            report("dependencies", stages=log.stages(), blocked=blocked)

    at_end(note)


def _is_importing_a_library() -> bool:
    """What a library sets as it loads, it sets in a warm process too."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)) if frame.f_code.co_name == "<module>")
    innermost = next(frames, None)
    return (
        innermost is not None
        and innermost.f_globals.get("__name__") != "__main__"
        and "-packages" in innermost.f_code.co_filename
    )


def _file_of(module: object) -> str:
    # Not getattr, which makes a lazy module load.
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__") or "")
    except AttributeError:
        return ""
