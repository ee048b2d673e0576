"""The workers of one command, and the threads that run them. Running serially is an executor with one worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

from trainbisect.executors.local import LocalWorker
from trainbisect.executors.worker import TurnLock, Worker

T = TypeVar("T")


@dataclass(frozen=True)
class Executor:
    all_workers: Sequence[Worker]  # indexed by WorkerId.number
    devices: int  # this many of the first have a device each, and the others share those
    turn: TurnLock
    local: LocalWorker  # makes the runs that trace or explain, whose recordings must be on this machine

    @property
    def lead(self) -> Worker:
        return self.workers()[0]

    def workers(self, timed: bool = False) -> list[Worker]:
        """Those that are not lost. For `timed` runs, no two of them share a device."""
        return [worker for worker in self.all_workers[: self.devices if timed else None] if not worker.lost]

    def on_one_host(self, timed: bool) -> list[Worker]:
        """The lead, and the other workers on its host."""
        return [worker for worker in self.workers(timed) if worker.id.host == self.lead.id.host]

    def share_a_device(self, workers: Sequence[Worker]) -> bool:
        return self.devices < len(self.all_workers) and len({worker.id for worker in workers}) < len(workers)

    def at_once(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Each call gets a thread. An error in one, or an interrupt, ends the others' runs before it is raised."""
        if len(calls) < 2:  # in this thread, where an error need not stop the executor for good
            return list(map(self._in_turn, calls))
        with ThreadPoolExecutor(len(calls)) as threads:
            try:
                futures = [threads.submit(self._in_turn, call) for call in calls]
                done, _ = wait(futures, return_when=FIRST_EXCEPTION)
                for future in sorted(done, key=futures.index):
                    future.result()
            except BaseException:
                self.turn.stop.set()
                raise
        return [future.result() for future in futures]

    def _in_turn(self, call: Callable[[], T]) -> T:
        with self.turn.lock:
            return call()
