"""A laboratory's workers as the search sees them, for one line of revisions and one metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trainbisect.driver.laboratory import Laboratory
from trainbisect.driver.parallel.crew import Crew
from trainbisect.driver.placing import Placement
from trainbisect.search.seats import Seat
from trainbisect.search.terms import Progress, Reading
from trainbisect.search.together import Request
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class LabTeam:
    laboratory: Laboratory
    crew: Crew
    line: Sequence[Revision]
    placements: Sequence[Placement] | None
    metric: str
    on_progress: Callable[[Progress], None]

    def seats(self, timed: bool) -> list[Seat]:
        workers = self.crew.workers(timed)
        return [worker.seat for worker in (workers if self.laboratory.can_measure_at_once else workers[:1])]

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        runs = self.laboratory.measure_at_once(
            [
                (self.crew.at(seat), self.line[at], self.placements[at] if self.placements else None)
                for seat, at in requests
            ]
        )
        pairs = zip(requests, runs, strict=True)
        return [Reading(at, run.value(self.metric), run.sitting, run.run) for (_, at), run in pairs]

    def tell(self, progress: Progress) -> None:
        self.on_progress(progress)

    def say(self, message: str) -> None:
        self.laboratory.observer.say(f"{self.metric}: {message}")
