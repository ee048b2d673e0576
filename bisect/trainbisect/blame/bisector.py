"""Runs the pure search against real measurements, within one budget for a whole `find`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from trainbisect.blame.readings import LabTeam
from trainbisect.blame.shortcuts.prior import prior_for
from trainbisect.blame.shortcuts.warm_search import WarmSearch
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import EnvironmentChoice
from trainbisect.search.equality import same
from trainbisect.search.locate import locate
from trainbisect.search.parallel.search import ParallelSearch
from trainbisect.search.types import MetricResult, Progress, Reading, Settings
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.revision import Revision

# Below these, starting a warm process or tracing two runs costs more than it saves.
_SHORTEST_FOR_WARM = 8
_SHORTEST_FOR_TRACING = 64
_QUICKEST_SECONDS = 1.0
# Above this, imports are a small part of a run.
_SLOWEST_FOR_WARM_SECONDS = 60.0
# A forked child can hang on a lock that another thread held. It should be quicker than a cold run, so this is generous.
_PATIENCE = 4


class Bisector:
    def __init__(self, experiment: Experiment, settings: Settings) -> None:
        self.experiment = experiment
        self.settings = settings

    def locate(
        self,
        line: Sequence[Revision],
        metric: Metric,
        choices: Sequence[EnvironmentChoice] | None = None,
        settings: Settings | None = None,
    ) -> MetricResult:
        """Search a line of revisions, each in its usual environment unless `choices` gives one for each."""
        settings = replace(settings or self.settings, noisy=metric.noisy)

        def measure(position: int) -> Reading:
            choice = choices[position] if choices else None
            return reading(position, self.experiment.measure(line[position], choice), metric)

        prior = self._steer(line, metric, choices, settings)
        known = self._known(line, metric, choices)
        if (executor := self.experiment.executor) is not None:
            team = LabTeam(self.experiment, executor, line, choices, metric.name, partial(self._tell, metric))
            return ParallelSearch(len(line) - 1, team, self._in_budget(settings), known, prior).locate()
        return locate(len(line) - 1, measure, self._in_budget(settings), known, prior, partial(self._tell, metric))

    def _steer(
        self, line: Sequence[Revision], metric: Metric, choices: Sequence[EnvironmentChoice] | None, settings: Settings
    ) -> list[float] | None:
        """Take the shortcuts that pay. What they leave behind is cold measurements, and weights for the commits."""
        experiment = self.experiment
        known = self._known(line, metric, choices)
        ends = [[each.value for each in known if each.position == end] for end in (0, len(line) - 1)]
        if not experiment.takes_shortcuts or len(line) <= _SHORTEST_FOR_WARM or not all(ends):
            return None
        # The first runs, which a resumed search has too, so that it decides in the same way.
        seconds = [each.seconds for each in experiment.measurements[:2]]
        if min(seconds) < _QUICKEST_SECONDS or same(ends[0][0], ends[1][0]):
            return None
        with experiment.warm(patience=_PATIENCE * max(seconds)):
            traceable = choices is None and len(line) > _SHORTEST_FOR_TRACING
            prior = prior_for(experiment, line) if traceable else None
            if experiment.executor is None and not metric.noisy and min(seconds) <= _SLOWEST_FOR_WARM_SECONDS:
                scout = WarmSearch(experiment, line, metric.name, choices)
                scout.run(self._in_budget(settings), known, prior, partial(self._tell, metric))
        return prior

    def _in_budget(self, settings: Settings) -> Settings:
        left = max(0, self.settings.max_measurements - len(self.experiment.measurements))
        return replace(settings, max_measurements=min(left, settings.max_measurements))

    def _tell(self, metric: Metric, progress: Progress) -> None:
        self.experiment.observer.searching(metric.name, progress.phase, progress.suspects, progress.runs_left)

    def _known(
        self, line: Sequence[Revision], metric: Metric, choices: Sequence[EnvironmentChoice] | None
    ) -> list[Reading]:
        """Every run gives all the metrics, so the runs of one search serve the next."""
        positions = {revision.id: position for position, revision in enumerate(line)}
        cold, warm = [], {}
        for measurement in self.experiment.measurements:
            if (position := positions.get(measurement.revision)) is not None:
                usual = self.experiment.environment_of(line[position])
                environment = choices[position].installation.environment if choices else usual
                if measurement.environment != (environment.key if environment else ""):
                    continue
                if measurement.warm:
                    warm[position] = reading(position, measurement, metric)
                else:
                    cold.append(reading(position, measurement, metric))
        # One warm run may stand as the repeat of a cold one that it agrees with, and as nothing else.
        agreed = {
            each.position for each in cold if each.position in warm and same(each.value, warm[each.position].value)
        }
        return cold + [warm[position] for position in sorted(agreed)]


def reading(position: int, measurement: Measurement, metric: Metric) -> Reading:
    return Reading(position, measurement.value(metric.name), measurement.sitting, measurement.run)
