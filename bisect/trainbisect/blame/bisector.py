"""Runs the pure search on an experiment's measurements."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainbisect.base.digest import digest
from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.choice import search_cold, search_with_shortcuts
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.search.types import MetricResult, Settings
from trainbisect.values.metric import Metric
from trainbisect.values.options import VerdictOptions
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class Bisector:
    experiment: Experiment
    options: VerdictOptions
    allowance: int = sys.maxsize  # stop once the experiment has this many measurements, even within its budget
    cold: bool = False

    def locate(
        self, revisions: Sequence[Revision], metric: Metric, choices: Sequence[EnvironmentChoice] | None = None
    ) -> MetricResult:
        """Where the metric changes. Each revision runs in its own environment, unless `choices` has one for each."""
        readings = Readings(self.experiment, revisions, metric, choices)
        return (search_cold if self.cold else search_with_shortcuts)(readings, self._settings(readings))

    def compare(self, pair: Pair, metric: Metric) -> MetricResult:
        return self.locate([side.revision for side in pair], metric, [side.choice for side in pair])

    def with_min_effect(self, min_effect: float) -> "Bisector":
        return replace(self, options=replace(self.options, min_effect=min_effect))

    def _settings(self, readings: Readings) -> Settings:
        left = self.experiment.budget.left_of(self.allowance)
        # Positions mean other revisions in another range, which must not get the same tosses.
        seed = digest(self.experiment.replay.seed, [revision.id for revision in readings.revisions])
        return Settings(self.options.confidence, self.options.min_effect, left, readings.metric.noisy, seed)
