"""An experiment as the search sees it: positions in place of revisions, and one metric in place of measurements."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.search.equality import same
from trainbisect.search.parallel.search import Request
from trainbisect.search.types import Reading
from trainbisect.values.measurement import Measurement, WarmStart, WorkerId
from trainbisect.values.metric import Failure, FailureKind, Metric, finite, is_broken, is_varying_cost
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

    def run_request(self, request: Request, warm: WarmStart | None = None) -> RunRequest:
        worker, at, other = self.experiment.executor.all_workers[request.worker.number], *request[1:]
        against = None if other is None else (self.revisions[other].id, self._environment_at(other))
        choice = self.choices[at] if self.choices else None
        return RunRequest(worker, self.revisions[at], choice, warm, drawn_against=against)

    def reading(self, run: Measurement, request: Request) -> Reading:
        return Reading.of(run, self.metric.name, request.position, request.drawn_against)

    def made(self) -> list[Reading]:
        """The readings that the experiment already has. A run gives every metric, so one search serves the next."""
        positions: dict[tuple[str, str], list[int]] = defaultdict(list)
        # No environment is chosen for a revision until it has run cold, so earlier warm runs name none.
        anywhere: dict[tuple[str, str], list[int]] = defaultdict(list)
        for at, revision in enumerate(self.revisions):
            positions[revision.id, self._environment_at(at)].append(at)
            anywhere[revision.id, ""].append(at)
        readings = []
        for run in self.experiment.measurements:
            if (
                run.warm
                and run.failure is None
                and self.metric.name not in run.metrics
                and is_varying_cost(self.metric)
            ):
                continue  # it was made for another metric, and could not give this one
            places = positions.get((run.revision, run.environment)) or positions[run.revision, ""] * run.warm
            against = run.drawn_against
            other = against and (positions.get(against) or anywhere[against] * run.warm)
            readings += [Reading.of(run, self.metric.name, at, other[-1] if other else None) for at in places]
        return readings

    def for_cold_search(self) -> list[Reading]:
        """Those that a search of cold runs may use."""
        made = self.made()
        cold = [reading for reading in made if not reading.group.warm]
        if self.metric.noisy:
            # A failure that comes and goes is news wherever it was seen, unless no warm run works.
            works = finite(reading.value for reading in made if reading.group.warm)
            return [each for each in made if not each.group.warm or (works and _failed_by_itself(each))]
        # Warm runs count only as repeats of a cold run, and only while none of them differs from one.
        checked = {each.position: each.value for each in cold}
        repeats = [reading for reading in made if reading.group.warm and reading.position in checked]
        if not all(same(each.value, checked[each.position]) for each in repeats):
            return cold
        return [reading for reading in made if reading.position in checked]

    def _environment_at(self, position: int) -> str:
        own = self.experiment.selector.chosen.get(self.revisions[position].id)
        choice = self.choices[position] if self.choices else own
        return choice.environment.key if choice else ""


def _failed_by_itself(warm: Reading) -> bool:
    """A warm run may hang for reasons of its own."""
    return is_broken(warm.value) and not (isinstance(warm.value, Failure) and warm.value.kind is FailureKind.TIMEOUT)
