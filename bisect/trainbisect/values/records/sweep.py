"""What a sweep did."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from trainbisect.values.results import Unreadable
from trainbisect.values.revision import Revision


class TaskStatus(Enum):
    MEASURED = "measured"
    STORED = "stored"  # it was among the results already
    FAILED = "failed"  # the revision's own doing, which is a result too
    SKIPPED = "skipped"  # the device, precision or model is missing, or the revision's dependencies are
    ERROR = "error"  # the configuration could not be set up at all


@dataclass(frozen=True)
class TaskReport:
    revision: Revision
    configuration: str
    status: TaskStatus
    reason: str = ""


@dataclass(frozen=True)
class SweepRecord:
    results: Path
    machine: str
    tasks: tuple[TaskReport, ...]
    set_aside: tuple[Unreadable, ...]
    seconds: float
