"""--jobs: workers on this machine, each with its own device and its own source tree."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache

from trainbisect.base.formatting import counted
from trainbisect.config.machine import this_machine
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.executor import Executor, RunSpec
from trainbisect.experiment.selector import RevisionSetupError
from trainbisect.runner.devices import DeviceShare, divide, visible_cores, visible_gpus
from trainbisect.runner.runner import Runner
from trainbisect.search.parallel.hosts import WorkerId
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.progress import Observer
from trainbisect.values.revision import History

SHARE_DEVICES = "TRAINBISECT_SHARE_DEVICES"  # the user's word that runs do not slow each other


class LocalWorker:
    def __init__(self, seat: WorkerId, machine: Machine, runner: Runner, open_history: Callable[[], History]) -> None:
        self.name = f"{machine.name} {seat.device} {seat.worker}"
        self.seat = seat
        self.machine = machine
        self.lost = False
        self._runner = runner
        self._open_history = cache(open_history)

    def history(self) -> History:
        return self._open_history()

    def prepare(self, spec: RunSpec, pool: EnvironmentPool) -> Callable[[], Measurement]:
        revision = spec.revision
        with RevisionSetupError.from_errors():
            runtime = pool.runtime(spec.installation, revision, spec.source, spec.waived)
        return lambda: self._runner.measure(spec.workload, revision, runtime)


@contextmanager
def local_crew(
    jobs: int, on_gpus: bool, runner: Runner, open_history: Callable[[], History], observer: Observer
) -> Iterator[Executor]:
    devices = divide(visible_cores(), visible_gpus() if on_gpus else [], jobs)
    trusted = jobs > len(devices) and os.environ.get(SHARE_DEVICES) == "1"
    observer.say(_description(jobs, devices, trusted))
    machine = share_of(this_machine(), devices[0].threads)
    if trusted:
        machine = replace(machine, name=f"{machine.name}-shared")
    stop = threading.Event()
    with ExitStack() as histories:
        workers = []
        for number in range(jobs):
            device = devices[number % len(devices)]
            seat = WorkerId(this_machine().name.replace("/", "_"), device.label + f" #{number}" * trusted, number)
            own = replace(runner, device=device, stop=stop, warm_starts=None)
            workers.append(LocalWorker(seat, machine, own, lambda: histories.enter_context(closing(open_history()))))
        yield Executor(workers, jobs if trusted else len(devices), stop)


def share_of(machine: Machine, cores: int) -> Machine:
    """A part of a machine has its own name, so that its timings never join the series of the whole."""
    if cores >= machine.cores:
        return machine
    return replace(machine, name=f"{machine.name}-{cores}core{'s' * (cores != 1)}", cores=cores)


def _description(jobs: int, devices: list[DeviceShare], trusted: bool) -> str:
    cores = f"{counted(devices[0].threads, 'core')}"
    if jobs == len(devices):
        return f"{jobs} workers, each with {'a GPU and ' * (devices[0].gpu is not None)}{cores}"
    shared = f"{jobs} workers share {counted(len(devices), 'GPU' if devices[0].gpu else 'core')}"
    if trusted:
        return f"{shared}, also for timed runs, as {SHARE_DEVICES} allows"
    return f"{shared}; timed runs never share one, so they go {len(devices)} at a time"
