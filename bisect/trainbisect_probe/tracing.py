"""Reports which of the revision's functions run, and which of its files are opened.

Each is reported the first time that it is seen, so nothing is lost however the process ends.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any

from trainbisect_probe.import_hooks import while_importing

# Importing these makes millions of calls, and none of them into a project that is built on them.
_FOUNDATIONS = ("torch", "torch._dynamo", "torch_xla", "numpy", "pandas", "pyarrow", "scipy", "sympy")
# Of the six ids of sys.monitoring, Python assigns these to no kind of tool.
_FREE_TOOL_IDS = (4, 3)


class _Tracer:
    def __init__(self, tree: str, working_trees: list[str], report: Callable[..., None]) -> None:
        self._folders = tuple({os.path.join(folder, "") for folder in (tree, os.path.realpath(tree))})
        self._working_trees = [os.path.join(folder, "") for folder in working_trees]
        self._report = report
        self._seen: set[tuple[object, ...]] = set()
        self._foreign: set[object] = set()
        self._waiting = False

    def start(self) -> None:
        sys.addaudithook(self._audit)
        if not self._monitor():
            self._waiting = True
            threading.settrace(self._call)
            while_importing(_FOUNDATIONS, self._paused)

    def _monitor(self) -> bool:
        monitoring: Any = getattr(sys, "monitoring", None)
        tool = monitoring and next((each for each in _FREE_TOOL_IDS if monitoring.get_tool(each) is None), None)
        if not tool:
            return False

        def started(code: CodeType, offset: int) -> object:
            self._ran(code)
            return monitoring.DISABLE

        monitoring.use_tool_id(tool, "trainbisect")
        monitoring.register_callback(tool, monitoring.events.PY_START, started)
        monitoring.set_events(tool, monitoring.events.PY_START)
        return True

    def _call(self, frame: FrameType, event: str, argument: object) -> None:
        # By the module's file, since reading f_code would call every audit hook.
        file = frame.f_globals.get("__file__")
        if isinstance(file, str) and file not in self._foreign:
            if self._relative(file) is None:
                self._foreign.add(file)
            else:
                self._ran(frame.f_code)

    @contextlib.contextmanager
    def _paused(self, name: str) -> Iterator[None]:
        if sys.gettrace() != self._call:
            yield
            return
        self._waiting = True
        sys.settrace(None)
        try:
            yield
        finally:
            sys.settrace(self._call)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            name, _, flags = arguments
            if isinstance(name, (str, bytes, os.PathLike)) and isinstance(flags, int) and not flags & os.O_WRONLY:
                self._once("opened", os.fsdecode(name))
        # Tracing waits until some of the revision's code is about to run.
        elif event == "exec" and self._waiting and self._relative(getattr(arguments[0], "co_filename", "")):
            self._waiting = threading.current_thread() is not threading.main_thread()
            sys.settrace(self._call)

    def _ran(self, code: CodeType) -> None:
        self._once("ran", code.co_filename, line=code.co_firstlineno, name=code.co_name)

    def _once(self, kind: str, file: str, **fields: object) -> None:
        key = (kind, file, *fields.values())
        if key not in self._seen:
            self._seen.add(key)
            if path := self._relative(file):
                self._report(kind, file=path, **fields)

    def _relative(self, file: str) -> str | None:
        if not file or file.startswith("<"):
            return None
        try:
            path = os.path.abspath(file)
        except OSError:  # the working folder is gone
            return None
        if folder := next(filter(path.startswith, self._folders), None):
            return path[len(folder) :]
        # Without mounts, a working tree's path follows that of the run's copy. It may also hold an environment.
        names = (path.partition(folder)[2] for folder in self._working_trees if "-packages/" not in path)
        return next(filter(None, names), None)


def start(options: Mapping[str, list[str]], report: Callable[..., None]) -> None:
    if tree := os.environ.get("TRAINBISECT_SOURCE"):
        _Tracer(tree, options.get("working_trees", []), report).start()
