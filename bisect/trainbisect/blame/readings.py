"""An experiment as the search sees it: positions in place of revisions, and one metric in place of measurements."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import RunRequest
from trainbisect.experiment.launching import Launching, gives
from trainbisect.search.types import Reading, Request
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import Measurement, WorkerId
from trainbisect.values.metric import Metric
from trainbisect.values.progress import Progress
from trainbisect.values.revision import Revision


@dataclass
class Readings:
    """The search's `ReadingSource`."""

    launching: Launching
    revisions: Sequence[Revision]
    metric: Metric
    choices: Sequence[EnvironmentChoice] | None  # one for each revision; None for their own environments
    misled: set[str]  # the metrics whose hints were dropped, by this search or an earlier one
    fresh: bool = False  # whether to go by this call's runs alone

    def __post_init__(self) -> None:
        self._experiment, self._proof_runs = self.launching.experiment, 0

    def workers(self, timed: bool) -> list[WorkerId]:
        return [worker.id for worker in self._experiment.executor.workers(timed)]

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        evidence = max(self._least, *(request.evidence for request in requests))
        with self._experiment.budget.until_interrupted():
            runs = self.launching.measure(list(map(self._run_request, requests)), evidence, self._proof_runs)
            made = zip(runs, requests, strict=False)
            return [self._reading(run, request.position, request.drawn_against) for run, request in made]
        return []

    def tell(self, progress: Progress) -> None:
        self._proof_runs = progress.proof_runs
        self._experiment.observer.searching(self.metric.name, progress)

    def say(self, message: str) -> None:
        self._experiment.observer.say(f"{self.metric.name}: {message}")

    def drop_hints(self, reason: str) -> None:
        self.misled.add(self.metric.name)
        self.say(f"{reason}; going on cold")

    @property
    def why_no_more(self) -> str:
        return self._experiment.budget.why_no_more

    def made(self) -> list[Reading]:
        """The readings that the experiment already has. A run gives every metric, so one search serves the next."""
        positions: dict[tuple[str, str], list[int]] = defaultdict(list)
        for at, revision in enumerate(self.revisions):
            positions[revision.id, self._environment_at(at)].append(at)
        readings = []
        for run in self._experiment.measurements:
            if gives(run, self.metric) and (not self.fresh or self._experiment.is_fresh(run)):
                other = run.drawn_against and positions.get(run.drawn_against)
                places = positions.get((run.revision, run.environment), ())
                readings += [self._reading(run, at, other[-1] if other else None) for at in places]
        return [reading for reading in readings if reading.evidence >= self._least]

    @property
    def _least(self) -> Evidence:
        return Evidence.FULL if self.metric.name in self.misled else Evidence.HINT

    def _run_request(self, request: Request) -> RunRequest:
        at, other = request.position, request.drawn_against
        return RunRequest(
            self._experiment.executor.all_workers[request.worker.number],
            self.revisions[at],
            self.choices[at] if self.choices else None,
            drawn_against=None if other is None else (self.revisions[other].id, self._environment_at(other)),
            fresh=self.fresh,
        )

    def _reading(self, run: Measurement, position: int, drawn_against: int | None) -> Reading:
        evidence = self.launching.evidence_of(run, self.metric)
        return Reading(position, run.value(self.metric.name), run.timing_group, run.run, drawn_against, evidence)

    def _environment_at(self, position: int) -> str:
        own = self._experiment.selector.chosen.get(self.revisions[position].id)
        choice = self.choices[position] if self.choices else own
        return choice.environment.key if choice else ""
