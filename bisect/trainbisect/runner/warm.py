"""Warm starts: a process for each environment keeps the dependencies imported, and forks for each run."""

import contextlib
import json
import os
import re
import select
import shutil
import subprocess
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.runner import descendants
from trainbisect.runner.devices import held_to
from trainbisect.runner.libraries import Imports, shared_imports
from trainbisect.runner.process import ProcessExit, ProcessMonitor, ProcessSpec
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.runner.variables import COMPILE_CACHES
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import WarmStart
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Watchers, Workload

_PRIVATE = ("HF_DATASETS_CACHE", *COMPILE_CACHES, "TRAINBISECT_TMP")  # libraries may read these as they load


_MOST_SERVERS = 2  # each holds its libraries in memory


class CannotStartWarm(Exception):
    """The command is no Python script, its cold runs share no libraries, or the server died."""


class WarmStarts:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._folder = cache / "warm"
        self._servers: dict[tuple[object, ...], _Server] = {}

    @property
    def watchers(self) -> Watchers:
        """What a cold run must note for a warm one to be possible."""
        return {"dependencies": {"parent": os.getpid()}}

    def remember(self, workload: Workload, revision: Revision, events: ProbeEvents) -> None:
        for entry in events.of_kind("dependencies")[-1:]:
            imports, file = decode(Imports, entry).without_secrets(), self._file(workload, revision.id)
            if imports.stages or file.exists():
                imports.save(file)

    def run(self, spec: ProcessSpec, workload: Workload, runtime: Runtime, start: WarmStart) -> ProcessExit:
        arguments = _script_arguments(spec, runtime)
        if arguments is None:
            raise CannotStartWarm
        # Landlock binds a fork by its server's rules too, so the server must be allowed all that any of its runs is.
        shared = [str(self._cache), *(path for path in spec.view.shared if not Path(path).is_relative_to(self._cache))]
        key = (workload.fingerprint, runtime.environment.key, runtime.source.packages, start.like, *shared)
        server = self._servers.pop(key, None)
        server = server or _Server(spec, runtime, self._imports(workload, runtime, start), self._cache, shared)
        self._servers[key] = server
        for oldest in list(self._servers)[:-_MOST_SERVERS]:
            self._servers.pop(oldest).close()
        return server.run(spec, arguments, start.timed)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def _imports(self, workload: Workload, runtime: Runtime, start: WarmStart) -> Imports:
        known = [Imports.load(self._file(workload, revision)) or Imports() for revision in start.like]
        shared = shared_imports(known, runtime.source.packages)
        if not shared.stages:
            raise CannotStartWarm
        return shared

    def _file(self, workload: Workload, revision: str) -> Path:
        return self._folder / f"{digest(workload.fingerprint, revision)}.json"


class _Server:
    def __init__(self, spec: ProcessSpec, runtime: Runtime, imports: Imports, cache: Path, shared: list[str]) -> None:
        self._folders = contextlib.ExitStack()
        scratch = self._folders.enter_context(scratch_folder(cache))
        self._private = {name: str((scratch / "tmp").resolve() / name) for name in _PRIVATE}
        # A library may write as it is imported, so the server has a view too.
        view = spec.view.replaced(copy=str((scratch / "copy").resolve()), shared=shared)
        variables = {name: value for name, value in spec.variables.items() if name != "TRAINBISECT_PROBE"}
        with held_to(spec.cores):
            self._process = subprocess.Popen(
                [runtime.python, "-m", "trainbisect_probe.warm_server", *runtime.source.packages],
                cwd=spec.view.folder,
                env=variables | self._private | {"TMPDIR": str(scratch)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self._process.stdout is not None
        self._replies = self._process.stdout
        with contextlib.suppress(OSError):  # the first request will find that it has died
            self._send(vars(view))
            self._send(encode(imports))

    def run(self, spec: ProcessSpec, arguments: Sequence[str], timed: bool) -> ProcessExit:
        for folder in self._private.values():
            shutil.rmtree(folder, ignore_errors=True)
        mark = uuid.uuid4().hex
        spec = replace(spec, variables={**spec.variables, descendants.MARK: mark})
        spec.output.touch()
        try:
            request = {"arguments": arguments, "variables": spec.variables, "output": str(spec.output), "timed": timed}
            self._send({**request, "view": vars(spec.view)})
            if not select.select([self._replies], [], [], spec.timeout)[0]:  # it hangs in an import
                self._process.kill()
            pid = self._reply()
            start = time.perf_counter()
            monitor = ProcessMonitor(spec, pid)
            self._send("found")
        except (OSError, psutil.Error):
            raise CannotStartWarm from None
        with monitor.watching(mark):
            status = self._reply()
            seconds = time.perf_counter() - start
        return monitor.exit(os.waitstatus_to_exitcode(status), seconds, 0)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._process.kill()
            self._process.communicate()
        self._folders.close()

    def _send(self, value: object) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps(value).encode() + b"\n")
        self._process.stdin.flush()

    def _reply(self) -> int:
        try:
            return int(self._replies.readline())
        except ValueError:
            raise CannotStartWarm from None


def _script_arguments(spec: ProcessSpec, runtime: Runtime) -> Sequence[str] | None:
    """What follows `python` in `python script.py ...` or `python -m module ...`. None for any other command.

    A program of the environment, such as torchrun, is a script too. The ranks that it starts are cold.
    """
    program, *rest = spec.argv
    if re.fullmatch(r"python3?", program) or program == str(runtime.python):
        rest = rest[rest[:1] == ["-u"] :]  # every run is unbuffered
        return rest if rest and (not rest[0].startswith("-") or (rest[0] == "-m" and rest[1:])) else None
    script = shutil.which(program, path=spec.variables["PATH"])
    if script is None or Path(script).parent != runtime.python.parent:
        return None
    with open(script, "rb") as file:
        return [script, *rest] if re.fullmatch(rb"#!\S*python[\d.]*\n", file.readline(1000)) else None
