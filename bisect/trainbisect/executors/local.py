"""Workers on this machine: one that has all of it, or for --jobs several, each with a share and its own checkout."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from trainbisect.base.errors import RevisionSetupError
from trainbisect.base.formatting import counted
from trainbisect.config.folders import cache_folder
from trainbisect.config.gpus import visible_gpus
from trainbisect.config.machine import this_machine
from trainbisect.config.quota import core_quota
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.worker import RunSpec, TurnLock, Worker
from trainbisect.runner.devices import DeviceShare, divide, visible_cores
from trainbisect.runner.runner import Runner
from trainbisect.runner.turns import PairPlace, in_turns
from trainbisect.runner.warm.starts import WarmStarts
from trainbisect.values.environment import Runtime
from trainbisect.values.history import History
from trainbisect.values.launch import TurnPlan
from trainbisect.values.measurement import Machine, Measurement, WorkerId
from trainbisect.values.options import RunOptions
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision, Source
from trainbisect.values.workload import Watchers

SHARE_DEVICES = "TRAINBISECT_SHARE_DEVICES"  # set to 1 by a user whose runs do not slow each other


@dataclass(eq=False)
class LocalWorker(Worker):
    id: WorkerId
    machine: Machine
    runner: Runner
    history: History  # no other worker has this copy, since a run uses the checkout in place
    turn: TurnLock
    takes_turns: bool = True

    def __post_init__(self) -> None:
        self.name = f"{self.machine.name} {self.id.device} {self.id.number}"
        self._partner_history = self.history.copy()
        warm_starts = WarmStarts(self.runner.cache) if self.takes_shortcuts else None
        self._partner_runner = replace(self.runner, warm_starts=warm_starts, on_progress=None)

    @property
    def takes_shortcuts(self) -> bool:
        return self.runner.warm_starts is not None

    def source(self, revision: Revision) -> Source:
        with self.turn.released():
            return revision.check_out(self.history.source)

    def partner_source(self, revision: Revision) -> Source:
        with self.turn.released():
            return revision.check_out(self._partner_history.source)

    def measure(self, spec: RunSpec, pool: EnvironmentPool) -> Measurement:
        return self.observe(spec, pool, {})[0]

    def observe(self, spec: RunSpec, pool: EnvironmentPool, watchers: Watchers) -> tuple[Measurement, ProbeEvents]:
        runtime = _runtime(spec, pool)
        runner = replace(self.runner, timeout=self._timeout(spec), stop=self.turn.stop)
        _stop_warm_processes(self._partner_runner)  # their libraries may hold what this run needs
        with self.turn.released():
            return runner.run(spec.workload, spec.revision, runtime, watchers, spec.warm, spec.hiding)

    def measure_pair(self, specs: Sequence[RunSpec], pool: EnvironmentPool, plan: TurnPlan) -> list[Measurement]:
        def run(runner: Runner, spec: RunSpec, runtime: Runtime, place: PairPlace) -> Measurement:
            timeout = self._timeout(spec)
            runner = replace(runner, timeout=timeout and len(specs) * timeout, stop=place.stop, place=place)
            return runner.run(spec.workload, spec.revision, runtime, {}, spec.warm)[0]

        places = zip((self.runner, self._partner_runner), specs, strict=True)
        runs = [partial(run, runner, spec, _runtime(spec, pool)) for runner, spec in places]
        with self.turn.released():
            return in_turns(runs, plan, self.runner.cache, self.turn.stop)

    def close(self) -> None:
        """Its history is its maker's to close."""
        _stop_warm_processes(self.runner)
        _stop_warm_processes(self._partner_runner)
        self._partner_history.close()

    def _timeout(self, spec: RunSpec) -> float | None:
        timeouts = [self.runner.timeout, spec.timeout, *(each.timeout for each in (spec.warm, spec.hiding) if each)]
        return min(filter(None, timeouts), default=None)


def _runtime(spec: RunSpec, pool: EnvironmentPool) -> Runtime:
    with RevisionSetupError.from_errors():
        return pool.runtime(spec.choice, spec.revision, spec.source)


def _stop_warm_processes(runner: Runner) -> None:
    if runner.warm_starts is not None:
        runner.warm_starts.close()


class WholeMachine(LocalWorker):
    """The only worker of a command that has neither --jobs nor --ray."""

    def __init__(self, options: RunOptions, history: History, turn: TurnLock, observer: Observer) -> None:
        super().__init__(WorkerId(), this_machine(), _runner(options, observer), history, turn, not options.in_a_row)

    def replay_key(self, crowded: bool) -> tuple[object, ...]:
        return ()

    @property
    def notes(self) -> tuple[str, ...]:
        return ()


def divide_machine(
    options: RunOptions, on_gpus: bool, histories: Sequence[History], turn: TurnLock, observer: Observer
) -> tuple[list[LocalWorker], int]:
    """A worker for each of the histories, and how many of them can make timed runs at once."""
    jobs = len(histories)
    devices = divide(visible_cores(), visible_gpus() if on_gpus else [], jobs, core_quota())
    trusted = jobs > len(devices) and os.environ.get(SHARE_DEVICES) == "1"
    observer.say(_description(jobs, devices, trusted))
    machine = share_of(this_machine(), devices[0].threads)
    if trusted:
        machine = replace(machine, name=f"{machine.name}-shared")
    workers = []
    for number, (history, device) in enumerate(zip(histories, itertools.cycle(devices))):
        place, is_nameless = number if trusted else number % len(devices), not (device.gpu or device.cores)
        where = WorkerId(
            this_machine().name.replace("/", "_"), device.label + f" #{place}" * (trusted or is_nameless), number
        )
        runner = _runner(options, observer, device)
        workers.append(LocalWorker(where, machine, runner, history, turn, not options.in_a_row))
    return workers, jobs if trusted else len(devices)


def share_of(machine: Machine, cores: int) -> Machine:
    """A part of a machine has its own name, so that its timings never join the series of the whole."""
    if cores >= machine.cores:
        return machine
    return replace(machine, name=f"{machine.name}-{cores}core{'s' * (cores != 1)}", cores=cores)


def _runner(options: RunOptions, observer: Observer, device: DeviceShare | None = None) -> Runner:
    warm_starts = None if options.cold else WarmStarts(cache_folder())
    runner = Runner(cache_folder(), Path.cwd(), options.timeout, warm_starts, device)
    return replace(runner, offline=options.offline, on_progress=observer.training)


def _description(jobs: int, devices: list[DeviceShare], trusted: bool) -> str:
    cores = f"{counted(devices[0].threads, 'core')}"
    if jobs == len(devices):
        return f"{jobs} workers, each with {'a GPU and ' * (devices[0].gpu is not None)}{cores}"
    shared = f"{jobs} workers share {counted(len(devices), 'GPU' if devices[0].gpu else 'core')}"
    if trusted:
        return f"{shared}, also for timed runs, as {SHARE_DEVICES} allows"
    return f"{shared}; timed runs never share one, so they go {len(devices)} at a time"
