"""The listeners to one training of a user's script, whatever feeds them."""

from __future__ import annotations

from trainbisect_probe.loops.loaders import Loaders
from trainbisect_probe.steps.events import StepEvents
from trainbisect_probe.steps.limit import StepLimit
from trainbisect_probe.steps.losses import LossLog
from trainbisect_probe.steps.progress import ProgressFile
from trainbisect_probe.steps.table import StepTable


class TrainingRecord:
    def __init__(self, loaders: Loaders, stop_after: int | None, progress: ProgressFile) -> None:
        self.loaders = loaders
        self.table, self.log = StepTable(loaders), LossLog()
        self.events = StepEvents(self.table, self.log, StepLimit(stop_after), progress)

    def fields(self) -> dict[str, object]:
        """For the report. This waits for the device."""
        losses, logs = sorted(self.log.losses().items()), sorted(self.log.logs.items())
        return {**self.table.columns(), "losses": losses, "logs": logs}
