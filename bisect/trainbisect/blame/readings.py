"""An experiment as the search sees it: positions in place of revisions, and one metric in place of measurements."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import RunRequest
from trainbisect.experiment.launching import Launching
from trainbisect.experiment.selector import Side
from trainbisect.experiment.turns import Pairing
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
            return [
                reading
                for run, asked in zip(runs, requests, strict=False)
                for reading in self._readings(run, asked.position, asked.drawn_against, self._rival_of(asked))
            ]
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
        last = {side: places[-1] for side, places in positions.items()}
        for run in self.launching.comparable(self._experiment.measurements, self.metric):
            if not self.fresh or self._experiment.is_fresh(run):
                other = last.get(run.drawn_against) if run.drawn_against else None
                partner = last.get((run.partner.revision, run.partner.environment)) if run.partner else None
                for at in positions.get((run.revision, run.environment), ()):
                    readings += self._readings(run, at, other, partner)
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
            pairing=self._pairing(self._rival_of(request)),
        )

    def _rival_of(self, request: Request) -> int | None:
        """The position that it is compared with, if there is just one."""
        return 1 - request.position if len(self.revisions) == 2 else request.drawn_against

    def _pairing(self, rival: int | None) -> Pairing | None:
        """Two revisions that are compared take turns with each other, and any others with the good end."""
        if (plan := self.launching.turns_for(self.metric)) is None:
            return None
        if rival is not None and (choice := self._choice_at(rival)):
            return Pairing(Side(self.revisions[rival], choice), plan)
        return Pairing(self._experiment.selector.side(self._experiment.ends[0]), plan, is_reference=True)

    def _readings(self, run: Measurement, at: int, drawn_against: int | None, partner: int | None) -> list[Reading]:
        evidence = self.launching.evidence_of(run, self.metric)
        reading = replace(reading_of(run, self.metric, at), drawn_against=drawn_against, evidence=evidence)
        return reading.with_mirror_at(partner)

    def _choice_at(self, position: int) -> EnvironmentChoice | None:
        own = self._experiment.selector.chosen.get(self.revisions[position].id)
        return self.choices[position] if self.choices else own

    def _environment_at(self, position: int) -> str:
        choice = self._choice_at(position)
        return choice.environment.key if choice else ""


def reading_of(run: Measurement, metric: Metric, position: int) -> Reading:
    value = run.value(metric.name)
    if run.partner is None or metric.name not in run.partner.speeds:
        return Reading(position, value, run.timing_group, run.run)
    return Reading(position, value, run.group_in_turns, run.run, mirrored=run.partner.mirrored.get(metric.name))
