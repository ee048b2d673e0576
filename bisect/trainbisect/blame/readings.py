"""An experiment as the search sees it: positions in place of revisions, and one metric in place of measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.search.equality import same
from trainbisect.search.parallel.search import Request
from trainbisect.search.types import Reading
from trainbisect.values.measurement import Measurement, WorkerId
from trainbisect.values.metric import Metric
from trainbisect.values.progress import Progress
from trainbisect.values.revision import Revision


@dataclass
class Readings:
    experiment: Experiment
    revisions: Sequence[Revision]
    metric: Metric
    choices: Sequence[EnvironmentChoice] | None  # one for each revision; None for their own environments

    def workers(self, timed: bool) -> list[WorkerId]:
        return [worker.id for worker in self.experiment.executor.workers(timed)]

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        runs = self.experiment.measure_at_once([self.run_request(request) for request in requests])
        return [self.reading(run, request) for request, run in zip(requests, runs, strict=True)]

    def tell(self, progress: Progress) -> None:
        self.experiment.observer.searching(self.metric.name, progress)

    def say(self, message: str) -> None:
        self.experiment.observer.say(f"{self.metric.name}: {message}")

    def run_request(self, request: Request) -> RunRequest:
        worker, at, other = self.experiment.executor.all_workers[request.worker.number], *request[1:]
        against = None if other is None else (self.revisions[other].id, self._environment_at(other))
        return RunRequest(worker, self.revisions[at], self.choices[at] if self.choices else None, drawn_against=against)

    def reading(self, run: Measurement, request: Request) -> Reading:
        return Reading.of(run, self.metric.name, request.position, request.drawn_against)

    def known(self) -> list[Reading]:
        """The readings that the experiment already has. A run gives every metric, so one search serves the next."""
        positions = {(revision.id, self._environment_at(at)): at for at, revision in enumerate(self.revisions)}
        made: list[tuple[Reading, bool]] = []
        for run in self.experiment.measurements:
            if (at := positions.get((run.revision, run.environment))) is not None:
                other = positions.get(run.drawn_against) if run.drawn_against else None
                made.append((Reading.of(run, self.metric.name, at, other), run.warm))
        cold = [reading for reading, warm in made if not warm]
        # Warm runs count only as repeats of a cold run, and only while none of them differs from one.
        checked = {each.position: each.value for each in cold}
        repeats = [reading for reading, warm in made if warm and reading.position in checked]
        if self.metric.noisy or not all(same(each.value, checked[each.position]) for each in repeats):
            return cold
        return [reading for reading, _ in made if reading.position in checked]

    def _environment_at(self, position: int) -> str:
        own = self.experiment.selector.chosen.get(self.revisions[position].id)
        choice = self.choices[position] if self.choices else own
        return choice.environment.key if choice else ""
