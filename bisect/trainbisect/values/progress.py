"""How a command tells of its progress without printing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from trainbisect.values.measurement import Measurement
from trainbisect.values.probe_events import StepProgress
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision


class Phase(Enum):
    """The values are shown to the user."""

    COMPARING_ENDS = "comparing the ends"
    NARROWING = "narrowing down"
    CONFIRMING = "confirming the culprit"
    CHECKING_NO_CHANGE = "checking that nothing changed"
    CHECKING_THE_REST = "checking for a further change"
    CHECKING_FOR_A_REVERT = "checking for a revert"
    NARROWING_TO_HUNKS = "narrowing to hunks"


@dataclass(frozen=True)
class Progress:
    """Where a search stands before a run."""

    phase: Phase
    suspects: int  # how many revisions are still plausible
    runs_left: int  # a rough estimate
    proof_runs: int = 0  # how many of those will be randomised runs, for which a launcher may prepare


class Observer:
    """This one ignores everything. A display overrides what it shows."""

    def say(self, message: str) -> None: ...

    def watching(self, metrics: Sequence[str]) -> None:
        """These are the metrics of interest in the runs that follow."""

    def searching(self, metric: str, progress: Progress) -> None: ...

    def confirmed(self, change: Change) -> None:
        """It has a culprit. The report may still be long in coming."""

    def explained(self, so_far: Explanation) -> None:
        """It repeats what earlier calls told. Further looks may take long."""

    def measuring(self, revision: Revision) -> None: ...

    def training(self, progress: StepProgress) -> None:
        """Of a run in flight on this machine. It is called often, and from another thread."""

    def measured(self, revision: Revision, measurement: Measurement, reused: bool) -> None: ...
