"""Warm starts: a process for each environment keeps the dependencies imported, and forks for each run."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from trainbisect.base.digest import digest
from trainbisect.runner import descendants
from trainbisect.runner.devices import held_to
from trainbisect.runner.process import ProcessExit, ProcessMonitor, ProcessSpec
from trainbisect.runner.variables import COMPILE_CACHES
from trainbisect.values.environment import Runtime
from trainbisect.values.workload import Watchers, Workload

_PRIVATE = ("HF_DATASETS_CACHE", *COMPILE_CACHES, "TRAINBISECT_TMP")  # libraries may read these as they load


class CannotStartWarm(Exception):
    """The command is not a plain Python script, it has had no cold run in this environment, or the server died."""


class WarmStarts:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._servers: dict[Path, _Server] = {}

    def watchers(self, workload: Workload, runtime: Runtime, argv: Sequence[str]) -> Watchers:
        """What a cold run must note for a warm one to be possible."""
        profile = self._profile(workload, runtime)
        if profile.exists() or _script_arguments(argv, runtime) is None:
            return {}
        return {"dependencies": {"path": str(profile), "parent": os.getpid()}}

    def run(self, spec: ProcessSpec, workload: Workload, runtime: Runtime) -> ProcessExit:
        profile = self._profile(workload, runtime)
        arguments = _script_arguments(spec.argv, runtime)
        if arguments is None or not profile.exists():
            raise CannotStartWarm
        if profile not in self._servers:
            self._servers[profile] = _Server(spec, runtime, profile)
        return self._servers[profile].run(spec, arguments)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def _profile(self, workload: Workload, runtime: Runtime) -> Path:
        return self._cache / "warm" / f"{digest(workload.fingerprint, runtime.environment.key)}.json"


class _Server:
    def __init__(self, spec: ProcessSpec, runtime: Runtime, profile: Path) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="trainbisect-"))
        self._private = {name: str(self._scratch / name) for name in _PRIVATE}
        variables = {name: value for name, value in spec.variables.items() if name != "TRAINBISECT_PROBE"}
        with held_to(spec.cores):
            self._process = subprocess.Popen(
                [runtime.python, "-m", "trainbisect_probe.warm_server", profile, *runtime.source.packages],
                cwd=spec.folder,
                env=variables | self._private,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def run(self, spec: ProcessSpec, arguments: Sequence[str]) -> ProcessExit:
        for folder in self._private.values():
            shutil.rmtree(folder, ignore_errors=True)
        mark = uuid.uuid4().hex
        spec = replace(spec, variables={**spec.variables, descendants.MARK: mark})
        spec.output.touch()
        assert self._process.stdin is not None
        try:
            request = {"arguments": arguments, "variables": spec.variables, "output": str(spec.output)}
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            pid = self._reply()
            start = time.perf_counter()
            monitor = ProcessMonitor(spec, pid)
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
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _reply(self) -> int:
        assert self._process.stdout is not None
        try:
            return int(self._process.stdout.readline())
        except ValueError:
            raise CannotStartWarm from None


def _script_arguments(argv: Sequence[str], runtime: Runtime) -> Sequence[str] | None:
    """What follows `python` in `python script.py ...` or `python -m module ...`. None for any other command."""
    if len(argv) < 2 or not (re.fullmatch(r"python3?", argv[0]) or argv[0] == str(runtime.python)):
        return None
    return argv[1:] if not argv[1].startswith("-") or (argv[1] == "-m" and len(argv) > 2) else None
