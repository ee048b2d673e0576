"""What a sweep did."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Failure, Metric, Value
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Configuration


class TaskStatus(Enum):
    MEASURED = "measured"
    STORED = "already stored"
    FAILED = "failed"  # the revision's own doing, which is a result too
    SKIPPED = "skipped"  # the device, precision or model is missing, or the revision's dependencies are
    ERROR = "not set up"  # the configuration's environment could not be made


@dataclass(frozen=True)
class TaskReport:
    revision: Revision
    configuration: Configuration
    status: TaskStatus
    reason: str = ""
    failure: Failure | None = None


@dataclass(frozen=True)
class StoredStep:
    """A move of one metric between two revisions in the results."""

    configuration: Configuration
    metric: Metric
    kind: ChangeKind
    before: Value
    after: Value
    good: Revision
    bad: Revision
    culprit: Revision | None = None


@dataclass(frozen=True)
class UnsearchedStep:
    """The next call takes it up again."""

    step: StoredStep
    error: str | None = None  # why its search could not run; None where the limit on searches was reached


@dataclass(frozen=True)
class NewSeries:
    """A benchmark was edited since it was last measured. No step can show what the edit itself did."""

    configuration: Configuration
    moves: tuple[StoredStep, ...]  # from the last values of the old series to the new one's


@dataclass(frozen=True)
class SweepRecord:
    results: Path
    machine: str
    tasks: tuple[TaskReport, ...]
    set_aside: tuple[Unreadable, ...]
    seconds: float
    find: bool = False  # whether it went on to search; if not, the fields below are empty
    searches: tuple[SearchRecord, ...] = ()  # those that this call made and stored
    unsearched: tuple[UnsearchedStep, ...] = ()
    still_open: tuple[StoredStep, ...] = ()  # the regressions that earlier calls searched, and nobody has fixed
    compared: bool = False  # whether any configuration has results that could show a step
    never_ran: tuple[Configuration, ...] = ()  # those that fail at every commit that has a result
    new_series: tuple[NewSeries, ...] = ()
    fixed_files: tuple[str, ...] = ()  # those that the newly measured commits edit, while every run used one copy
    notes: tuple[str, ...] = ()

    def require_all_set_up(self) -> None:
        if broken := dict.fromkeys(task.configuration for task in self.tasks if task.status is TaskStatus.ERROR):
            advice = "mend the cause above; the same command then carries on"
            raise SetupError(f"could not set up {'; '.join(map(str, broken))}", next_step=advice)
        failures = [task.failure for task in self.tasks if task.failure and task.status is TaskStatus.FAILED]
        ran = {task.configuration for task in self.tasks if task.status is not TaskStatus.SKIPPED}
        if failures and ran <= set(self.never_ran):
            advice = "mend the cause above; the same command then measures these commits again"
            raise SetupError(f"every commit fails: {failures[0].text}", *failures[0].details, next_step=advice)
        if errors := dict.fromkeys(left.step.configuration for left in self.unsearched if left.error):
            advice = "mend the cause above; the same command then searches what is left"
            raise SetupError(f"a search could not run for {'; '.join(map(str, errors))}", next_step=advice)
