"""What a sweep did."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from trainbisect.base.errors import SetupError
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


@dataclass(frozen=True)
class SweepRecord:
    results: Path
    machine: str
    tasks: tuple[TaskReport, ...]
    set_aside: tuple[Unreadable, ...]
    seconds: float

    def require_all_set_up(self) -> None:
        if broken := dict.fromkeys(task.configuration for task in self.tasks if task.status is TaskStatus.ERROR):
            advice = "mend the cause above; the same command then carries on"
            raise SetupError(f"could not set up {'; '.join(map(str, broken))}", next_step=advice)
