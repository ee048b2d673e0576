"""An interpreter that imports a run's libraries and then waits. It forks for each run, or becomes a single one."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from trainbisect.base.codec import encode
from trainbisect.runner import descendants
from trainbisect.runner.devices import held_to
from trainbisect.runner.process import ProcessExit, ProcessMonitor, ProcessSpec, Stopped
from trainbisect.runner.variables import COMPILE_CACHES
from trainbisect.runner.warm.libraries import Imports
from trainbisect.values.environment import Runtime

_PRIVATE = ("HF_DATASETS_CACHE", *COMPILE_CACHES, "TRAINBISECT_TMP")  # libraries may read these as they load


class CannotStartWarm(Exception):
    """The command is no Python script, its cold runs share no libraries, or the interpreter died or hung."""


@dataclass(frozen=True)
class Preload:
    """How to start an interpreter for runs like one that is about to be made."""

    like: ProcessSpec
    runtime: Runtime
    imports: Imports


class WaitingInterpreter:
    def __init__(self, preload: Preload, scratch: Path, forks: bool) -> None:
        """It has a view of its own in `scratch`, since a library may write as it is imported."""
        spec, self.scratch, self._forks = preload.like, scratch, forks
        self._is_ready = False
        self._private = {name: str((scratch / "tmp").resolve() / name) for name in _PRIVATE}
        variables = {name: value for name, value in spec.variables.items() if name != "TRAINBISECT_PROBE"}
        with held_to(spec.cores):
            self._process = subprocess.Popen(
                [preload.runtime.python, "-m", "trainbisect_probe.warm_server", *preload.runtime.source.packages],
                cwd=spec.view.folder,
                env=variables | self._private | {"TMPDIR": str(scratch)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self._process.stdout is not None
        self._replies = self._process.stdout
        (copy := (scratch / "copy").resolve().with_name("imports")).mkdir()
        view = spec.view.replaced(copy=str(copy), laid=())
        with contextlib.suppress(OSError):  # the first run will find that it has died
            self._send({"view": vars(view), "forks": forks, "imports": encode(preload.imports)})

    @property
    def is_importing(self) -> bool:
        return not (self._is_ready or select.select([self._replies], [], [], 0)[0])

    def wait(self, timeout: float | None) -> None:
        """Until its imports are over."""
        if not self._is_ready:
            if not select.select([self._replies], [], [], timeout)[0]:
                self._process.kill()
            self._reply()
            self._is_ready = True

    def run(self, spec: ProcessSpec, arguments: Sequence[str], timed: bool) -> ProcessExit:
        """Unless it forks, the run's scratch folder must be the interpreter's own."""
        self.wait(spec.timeout)
        for folder in self._private.values() if self._forks else ():
            shutil.rmtree(folder, ignore_errors=True)
        mark = uuid.uuid4().hex
        spec = replace(spec, variables={**spec.variables, descendants.MARK: mark})
        spec.output.touch()
        try:
            request = {"arguments": arguments, "variables": spec.variables, "output": str(spec.output), "timed": timed}
            self._send({**request, "view": vars(spec.view)})
            monitor = ProcessMonitor(spec, self._reply() if self._forks else self._process.pid)
            start = time.perf_counter()
            if self._forks:
                self._send("found")
        except (OSError, psutil.Error):
            raise CannotStartWarm from None
        with monitor.watching(mark):
            code = os.waitstatus_to_exitcode(self._reply()) if self._forks else self._process.wait()
            seconds = time.perf_counter() - start
        if spec.stop is not None and spec.stop.is_set():
            raise Stopped
        return monitor.exit(code, seconds, 0)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self._process.kill()

    def _send(self, value: object) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps(value).encode() + b"\n")
        self._process.stdin.flush()

    def _reply(self) -> int:
        try:
            return int(self._replies.readline())
        except ValueError:
            raise CannotStartWarm from None
