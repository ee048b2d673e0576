"""One worker's warm starts: a fork server for each environment, and the spare interpreters of the latest."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainbisect.base.codec import decode
from trainbisect.base.digest import digest
from trainbisect.runner.process import ProcessExit, ProcessSpec
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.runner.warm.interpreter import CannotStartWarm, Preload, WaitingInterpreter
from trainbisect.runner.warm.libraries import Imports, shared_imports
from trainbisect.runner.warm.spares import Spares
from trainbisect.values.environment import Runtime
from trainbisect.values.launch import Launcher, WarmStart
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Watchers, Workload

Start = Callable[[ProcessSpec], ProcessExit]
_Key = tuple[object, ...]

_MOST_SERVERS = 2  # each holds its libraries in memory


class WarmStarts:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._servers: dict[_Key, tuple[WaitingInterpreter, ExitStack]] = {}
        self._spares = Spares(cache)
        self._spares_are_for: _Key = ()
        self._imports: dict[_Key, Imports] = {}
        self._unable: set[_Key] = set()

    @property
    def watchers(self) -> Watchers:
        """What a cold run must note for a warm one to be possible."""
        return {"dependencies": {"parent": os.getpid()}}

    def remember(self, workload: Workload, revision: Revision, events: ProbeEvents) -> None:
        for entry in events.of_kind("dependencies")[-1:]:
            imports, file = decode(Imports, entry).without_secrets(), self._file(workload, revision.id)
            if imports.stages or file.exists():
                imports.save(file)

    @contextmanager
    def launcher(self, workload: Workload, runtime: Runtime, warm: WarmStart) -> Iterator[tuple[Path, Start]]:
        """The run's scratch folder, and the function that starts it. Both may raise CannotStartWarm."""
        key = (workload.fingerprint, runtime.environment.key, runtime.source.packages, warm.like)
        if key not in self._imports:
            known = [Imports.load(self._file(workload, revision)) or Imports() for revision in warm.like]
            self._imports[key] = shared_imports(known, runtime.source.packages)
        if key in self._unable or not self._imports[key].stages:
            raise CannotStartWarm
        if key != self._spares_are_for:
            self._spares.close()
            self._spares_are_for = key
        with ExitStack() as stack:
            spare = stack.enter_context(self._spares.taken()) if warm.launcher is Launcher.PRELOADED else None
            scratch = spare.scratch if spare else stack.enter_context(scratch_folder(self._cache))
            try:
                yield scratch, partial(self._run, key, runtime, warm, scratch, spare)
            except CannotStartWarm:
                self._unable.add(key)  # a second try would only wait as long again
                raise

    def close(self) -> None:
        self._spares.close()
        while self._servers:
            self._servers.popitem()[1][1].close()

    def _run(
        self,
        key: _Key,
        runtime: Runtime,
        warm: WarmStart,
        scratch: Path,
        spare: WaitingInterpreter | None,
        spec: ProcessSpec,
    ) -> ProcessExit:
        if (arguments := _script_arguments(spec, runtime)) is None:
            raise CannotStartWarm
        preload, is_fork = Preload(spec, runtime, self._imports[key]), warm.launcher is Launcher.FORKED
        with ExitStack() as stack:
            interpreter = self._server(key, preload) if is_fork else spare
            if interpreter is None:
                interpreter = stack.enter_context(closing(WaitingInterpreter(preload, scratch, forks=False)))
            # Imports would disturb a timed run, so its spares start only while it waits for its own interpreter.
            if not warm.timed or not (is_fork or spare):
                self._spares.start(preload, warm.proof_runs - (not is_fork), busy_cores=1)
            if warm.timed:
                self._spares.wait(spec.timeout)
            return interpreter.run(spec, arguments, warm.timed)

    def _server(self, key: _Key, preload: Preload) -> WaitingInterpreter:
        spec = preload.like
        # Landlock binds a fork by its server's rules too, so the server must be allowed all that any of its runs is.
        shared = [str(self._cache), *(path for path in spec.view.shared if not Path(path).is_relative_to(self._cache))]
        key = (*key, *shared)
        if key not in self._servers:
            ending, like = ExitStack(), replace(spec, view=spec.view.replaced(shared=shared))
            scratch = ending.enter_context(scratch_folder(self._cache))
            server = WaitingInterpreter(replace(preload, like=like), scratch, forks=True)
            self._servers[key] = ending.enter_context(closing(server)), ending
        self._servers[key] = self._servers.pop(key)
        for oldest in list(self._servers)[:-_MOST_SERVERS]:
            self._servers.pop(oldest)[1].close()
        return self._servers[key][0]

    def _file(self, workload: Workload, revision: str) -> Path:
        return self._cache / "warm" / f"{digest(workload.fingerprint, revision)}.json"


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
