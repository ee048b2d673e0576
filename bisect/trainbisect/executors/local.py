"""Workers on this machine: one that has all of it, or for --jobs several, each with a share and its own checkout."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from trainbisect.runner.warm.starts import WarmStarts
from trainbisect.values.history import History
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
    history: Callable[[], History]  # opens its own copy when first called, since a run uses the checkout in place
    turn: TurnLock

    def __post_init__(self) -> None:
        self.name = f"{self.machine.name} {self.id.device} {self.id.number}"

    @property
    def takes_shortcuts(self) -> bool:
        return self.runner.warm_starts is not None

    def source(self, revision: Revision) -> Source:
        history = self.history()
        with self.turn.released():
            return revision.check_out(history.source)

    def measure(self, spec: RunSpec, pool: EnvironmentPool) -> Measurement:
        return self.observe(spec, pool, {})[0]

    def observe(self, spec: RunSpec, pool: EnvironmentPool, watchers: Watchers) -> tuple[Measurement, ProbeEvents]:
        with RevisionSetupError.from_errors():
            runtime = pool.runtime(spec.choice, spec.revision, spec.source)
        timeouts = filter(None, [self.runner.timeout, *(each.timeout for each in (spec.warm, spec.hiding) if each)])
        runner = replace(self.runner, timeout=min(timeouts, default=None), stop=self.turn.stop)
        with self.turn.released():
            return runner.run(spec.workload, spec.revision, runtime, watchers, spec.warm, spec.hiding)

    def stop_warm_processes(self) -> None:
        if self.runner.warm_starts is not None:
            self.runner.warm_starts.close()


class WholeMachine(LocalWorker):
    """The only worker of a command that has neither --jobs nor --ray."""

    def __init__(self, options: RunOptions, history: History, turn: TurnLock, observer: Observer) -> None:
        super().__init__(WorkerId(), this_machine(), _runner(options, observer), lambda: history, turn)

    def replay_key(self, crowded: bool) -> tuple[object, ...]:
        return ()

    @property
    def notes(self) -> tuple[str, ...]:
        return ()


def divide_machine(
    options: RunOptions, on_gpus: bool, histories: Sequence[Callable[[], History]], turn: TurnLock, observer: Observer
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
        workers.append(LocalWorker(where, machine, _runner(options, observer, device), history, turn))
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
