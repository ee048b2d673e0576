"""How the driver tells of its progress without printing."""

from typing import Protocol

from trainbisect.values.measurement import Measurement
from trainbisect.values.revision import Revision


class Observer(Protocol):
    def say(self, message: str) -> None: ...

    def searching(self, metric: str, phase: str, suspects: int, runs_left: int) -> None: ...

    def measuring(self, revision: Revision) -> None: ...

    def measured(self, revision: Revision, measurement: Measurement, reused: bool) -> None: ...
