"""The interface of a worker. An executor, the third plug-in point, is a list of these."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from trainbisect.base.formatting import counted
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.runner.process import Stopped
from trainbisect.values.launch import TurnPlan, WarmStart
from trainbisect.values.measurement import Hiding, Machine, Measurement, WorkerId
from trainbisect.values.revision import Revision, Source
from trainbisect.values.workload import Workload


@dataclass(frozen=True)
class RunSpec:
    workload: Workload
    revision: Revision
    source: Source
    choice: EnvironmentChoice
    warm: WarmStart | None = None  # such a run may raise CannotStartWarm
    hiding: Hiding | None = None
    timeout: float | None = None  # in seconds. The user's own limit holds too


class TurnLock:
    """Lets one of the workers' threads run Python at a time, so that no code above the executor needs a lock.

    A thread holds it except while it waits for a checkout or a run.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stop = threading.Event()  # set to end every run in flight

    @contextmanager
    def released(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()
        if self.stop.is_set():  # a signal for the whole process group may have reached the run too
            raise Stopped


class Worker(ABC):
    """Makes one run or pair at a time. Its methods are called with the turn lock held, and release it to wait."""

    id: WorkerId  # where its latest run was made
    name: str  # the same when the command is run again, so that it finds its own runs in the journal
    machine: Machine  # the part of the host that a run gets
    lost = False
    takes_turns = False  # whether it can make two runs that take turns

    @abstractmethod
    def source(self, revision: Revision) -> Source:
        """Put the revision on disk, where no other worker overwrites it while this one needs it."""

    @abstractmethod
    def measure(self, spec: RunSpec, pool: EnvironmentPool) -> Measurement:
        """Raises RevisionSetupError where only this revision cannot be run."""

    def partner_source(self, revision: Revision) -> Source:
        """As `source`, in another folder, for the second run of a pair."""
        raise NotImplementedError

    def measure_pair(self, specs: Sequence[RunSpec], pool: EnvironmentPool, plan: TurnPlan) -> list[Measurement]:
        """Two runs that take turns. Raises CannotTakeTurns unless both work."""
        raise NotImplementedError

    def resume_on(self, recorded: WorkerId) -> None:
        """Use the device of a run from the journal, so that a resumed search repeats its choices."""
        if recorded.host == self.id.host:
            self.id = replace(self.id, device=recorded.device)

    def replay_key(self, crowded: bool) -> tuple[object, ...]:
        """What a run in the journal must share with a new one of this worker's, to stand in for it."""
        return self.name, crowded

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of its measurements must be told."""
        machine = self.machine
        gpu = f", {machine.gpu}" if machine.gpu else ""
        return (f"Ran on {machine.name}: {machine.cpu}, {counted(machine.cores, 'core')} for each run{gpu}.",)
