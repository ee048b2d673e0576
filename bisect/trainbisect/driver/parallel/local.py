"""--jobs: workers on this machine, each with its own device and its own source tree."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache

from trainbisect.driver.observer import Observer
from trainbisect.driver.parallel.crew import Assignment, Crew
from trainbisect.driver.placing import NotSetUp
from trainbisect.environments.pool import Pool
from trainbisect.measure.devices import Device, divide, visible_cores, visible_gpus
from trainbisect.measure.machine import this_machine
from trainbisect.measure.runner import Runner
from trainbisect.search.seats import Seat
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.revision import History

SHARE_DEVICES = "TRAINBISECT_SHARE_DEVICES"  # the user's word that runs do not slow each other


class LocalWorker:
    def __init__(self, seat: Seat, machine: Machine, runner: Runner, open_history: Callable[[], History]) -> None:
        self.name = f"{machine.name} {seat.device} {seat.worker}"
        self.seat = seat
        self.machine = machine
        self.lost = False
        self._runner = runner
        self._open_history = cache(open_history)

    def history(self) -> History:
        return self._open_history()

    def prepare(self, assignment: Assignment, pool: Pool) -> Callable[[], Measurement]:
        revision = assignment.revision
        with NotSetUp.from_errors():
            runtime = pool.runtime(assignment.installation, revision, assignment.source, assignment.waived)
        return lambda: self._runner.measure(assignment.workload, revision, runtime)


@contextmanager
def local_crew(
    jobs: int, on_gpus: bool, runner: Runner, open_history: Callable[[], History], observer: Observer
) -> Iterator[Crew]:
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
            seat = Seat(this_machine().name.replace("/", "_"), device.label + f" #{number}" * trusted, number)
            own = replace(runner, device=device, stop=stop, warm_starts=None)
            workers.append(LocalWorker(seat, machine, own, lambda: histories.enter_context(closing(open_history()))))
        yield Crew(workers, jobs if trusted else len(devices), stop)


def share_of(machine: Machine, cores: int) -> Machine:
    """A part of a machine has its own name, so that its timings never join the series of the whole."""
    if cores >= machine.cores:
        return machine
    return replace(machine, name=f"{machine.name}-{cores}core{'s' * (cores != 1)}", cores=cores)


def _description(jobs: int, devices: list[Device], trusted: bool) -> str:
    cores = f"{devices[0].threads} core{'s' * (devices[0].threads != 1)}"
    if jobs == len(devices):
        return f"{jobs} workers, each with {'a GPU and ' * (devices[0].gpu is not None)}{cores}"
    shared = f"{jobs} workers share {len(devices)} {'GPU' if devices[0].gpu else 'core'}{'s' * (len(devices) != 1)}"
    if trusted:
        return f"{shared}, also for timed runs, as {SHARE_DEVICES} allows"
    return f"{shared}; timed runs never share one, so they go {len(devices)} at a time"
