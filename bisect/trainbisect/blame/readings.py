"""An experiment as the search sees it: positions in place of revisions, and one metric in place of measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.search.equality import same
from trainbisect.search.parallel.search import Request
from trainbisect.search.types import Reading
from trainbisect.values.measurement import WorkerId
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
        runs = self.experiment.measure_at_once([self.run_request(*request) for request in requests])
        return [Reading.of(run, self.metric.name, at) for (_, at), run in zip(requests, runs, strict=True)]

    def tell(self, progress: Progress) -> None:
        self.experiment.observer.searching(self.metric.name, progress)

    def say(self, message: str) -> None:
        self.experiment.observer.say(f"{self.metric.name}: {message}")

    def run_request(self, worker: WorkerId, position: int) -> RunRequest:
        choice = self.choices[position] if self.choices else None
        return RunRequest(self.experiment.executor.all_workers[worker.number], self.revisions[position], choice)

    def known(self) -> list[Reading]:
        """The readings that the experiment already has. A run gives every metric, so one search serves the next."""
        positions = {revision.id: position for position, revision in enumerate(self.revisions)}
        cold, warm = [], {}
        for measurement in self.experiment.measurements:
            at = positions.get(measurement.revision)
            if at is None or measurement.environment != self._environment_at(at):
                continue
            if measurement.warm:
                warm[at] = Reading.of(measurement, self.metric.name, at)
            else:
                cold.append(Reading.of(measurement, self.metric.name, at))
        # One warm run may stand as the repeat of a cold one that it agrees with, and as nothing else.
        agreed = {at for at in warm if any(each.position == at and same(each.value, warm[at].value) for each in cold)}
        return cold + [warm[position] for position in sorted(agreed)]

    def _environment_at(self, position: int) -> str:
        own = self.experiment.selector.chosen.get(self.revisions[position].id)
        choice = self.choices[position] if self.choices else own
        return choice.environment.key if choice else ""
