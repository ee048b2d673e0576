"""The workers of one call, and the threads that keep them busy."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from trainbisect.base.formatting import counted
from trainbisect.environments.installation import Installation
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.runner.process import Stopped
from trainbisect.search.parallel.hosts import WorkerId, seat_of
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.metric import FailureKind
from trainbisect.values.revision import History, Revision, Source
from trainbisect.values.workload import Workload

Result = TypeVar("Result")


@dataclass(frozen=True)
class RunSpec:
    workload: Workload
    revision: Revision
    source: Source
    installation: Installation
    waived: Mapping[str, str]


class Contention(Exception):
    """A run that shared its device ran out of time or memory, which may be the others' doing."""


class Worker(Protocol):
    name: str  # the same when the command is run again, so that it finds its own runs in the journal
    seat: WorkerId  # of its latest run
    machine: Machine  # the part of the host that a run has
    lost: bool

    def history(self) -> History | None:
        """Its own copy, where a run uses the revision's tree in place."""

    def prepare(self, spec: RunSpec, pool: EnvironmentPool) -> Callable[[], Measurement]:
        """Called in its turn. What it returns makes the run, while the others go on."""


class Executor:
    """One thread has the turn at a time, and gives it up only while it waits. So the driver needs no other lock."""

    def __init__(self, workers: Sequence[Worker], apart: int, stop: threading.Event, remote: bool = False) -> None:
        """The first `apart` workers have a device each, and the others share those."""
        self.remote = remote
        self._workers = workers
        self._apart = apart
        self._stop = stop
        self._turn = threading.Lock()

    def workers(self, timed: bool = False) -> list[Worker]:
        return [worker for worker in self._workers[: self._apart if timed else None] if not worker.lost]

    def neighbours(self, timed: bool) -> list[Worker]:
        """The workers on the lead's host."""
        workers = self.workers(timed)
        return [worker for worker in workers if worker.seat.host == workers[0].seat.host]

    def at(self, seat: WorkerId) -> Worker:
        return self._workers[seat.worker]

    def crowd(self, workers: Sequence[Worker]) -> bool:
        """Whether these would get in each other's way."""
        return self._apart < len(self._workers) and len({worker.seat for worker in workers}) < len(workers)

    def at_once(self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """An error in one, or an interrupt, ends the others' runs before it is raised."""
        with ThreadPoolExecutor(len(calls)) as threads:
            try:
                futures = [threads.submit(self._in_turn, call) for call in calls]
                done, _ = wait(futures, return_when=FIRST_EXCEPTION)
                for future in sorted(done, key=futures.index):
                    future.result()
            except BaseException:
                self._stop.set()
                raise
        return [future.result() for future in futures]

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()
        if self._stop.is_set():  # a signal for the whole group may have reached the run too
            raise Stopped

    def _in_turn(self, call: Callable[[], Result]) -> Result:
        with self._turn:
            return call()


@dataclass(frozen=True)
class Shift:
    """A worker's part in one round."""

    executor: Executor
    worker: Worker
    crowded: bool = False

    @property
    def identity(self) -> tuple[object, ...]:
        return self.worker.name, self.crowded

    def source(self, revision: Revision) -> Source | None:
        if (history := self.worker.history()) is None:
            return None
        with self.executor.waiting():
            return history.source(revision)

    def run(self, spec: RunSpec, pool: EnvironmentPool) -> Measurement:
        make = self.worker.prepare(spec, pool)
        with self.executor.waiting():
            measurement = make()
        if self.crowded and (failure := measurement.failure) is not None:
            ended = failure.kind in (FailureKind.TIMEOUT, FailureKind.KILLED)
            if ended or "memory" in failure.signature.lower():
                raise Contention
        return replace(measurement, notes=(*measurement.notes, _ran_on(self.worker.machine)))

    def resume(self, recalled: Measurement) -> None:
        """Sit where the journal's run was made, so that the rounds that follow are the same as then."""
        seat = seat_of(recalled.sitting)
        if seat.host == self.worker.seat.host:
            self.worker.seat = replace(self.worker.seat, device=seat.device)


def may_be_timed(workload: Workload) -> bool:
    """Where no metric is named, times are among them."""
    wanted: tuple[str, ...] = getattr(workload, "wanted", ())
    return not wanted or any(workload.metric(name).noisy for name in wanted)


def _ran_on(machine: Machine) -> str:
    gpu = f", {machine.gpu}" if machine.gpu else ""
    return f"Ran on {machine.name}: {machine.cpu}, {counted(machine.cores, 'core')} for each run{gpu}."
