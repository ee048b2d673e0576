"""A experiment's workers as the search sees them, for one line of revisions and one metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trainbisect.executors.executor import Executor
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import EnvironmentChoice
from trainbisect.search.parallel.hosts import WorkerId
from trainbisect.search.parallel.search import Request
from trainbisect.search.types import Progress, Reading
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class LabTeam:
    experiment: Experiment
    executor: Executor
    line: Sequence[Revision]
    choices: Sequence[EnvironmentChoice] | None
    metric: str
    on_progress: Callable[[Progress], None]

    def seats(self, timed: bool) -> list[WorkerId]:
        workers = self.executor.workers(timed)
        return [worker.seat for worker in (workers if self.experiment.can_measure_at_once else workers[:1])]

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        runs = self.experiment.measure_at_once(
            [
                (self.executor.at(seat), self.line[at], self.choices[at] if self.choices else None)
                for seat, at in requests
            ]
        )
        pairs = zip(requests, runs, strict=True)
        return [Reading(at, run.value(self.metric), run.sitting, run.run) for (_, at), run in pairs]

    def tell(self, progress: Progress) -> None:
        self.on_progress(progress)

    def say(self, message: str) -> None:
        self.experiment.observer.say(f"{self.metric}: {message}")
