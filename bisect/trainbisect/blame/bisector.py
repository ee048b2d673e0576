"""Runs the pure search on an experiment's measurements."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trainbisect.base.digest import digest
from trainbisect.blame.prior import prior_for
from trainbisect.blame.readings import Readings
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.launching import Launching
from trainbisect.experiment.pairs import Pair
from trainbisect.search.locate import locate
from trainbisect.search.runs import Runs
from trainbisect.search.types import MetricResult, Settings
from trainbisect.values.metric import Metric
from trainbisect.values.options import VerdictOptions
from trainbisect.values.revision import Revision

_Choices = Sequence[EnvironmentChoice] | None  # one for each revision; None for their own environments


@dataclass(frozen=True)
class Bisector:
    experiment: Experiment
    options: VerdictOptions
    allowance: int = sys.maxsize  # stop once the experiment has this many measurements, even within its budget
    others: Sequence[Metric] = ()  # further metrics that its runs should serve
    culprits: set[str] = field(default_factory=set)  # the ids of those found so far, which are the first suspects
    misled: set[str] = field(default_factory=set)  # as in Readings
    lost_bets: int = 0  # as in Settings

    def locate(self, revisions: Sequence[Revision], metric: Metric, choices: _Choices = None) -> MetricResult:
        """Where the metric changes."""
        readings = self._readings(revisions, metric, choices)
        prior = None if choices else prior_for(readings.launching, revisions, self.culprits)
        return locate(len(revisions) - 1, readings, self._settings(readings), readings.made(), prior)

    def compare(self, pair: Pair, metric: Metric) -> MetricResult:
        return self.locate([side.revision for side in pair], metric, [side.choice for side in pair])

    def runs_of(
        self, first: Revision, second: Revision, metric: Metric, choices: _Choices = None, fresh: bool = False
    ) -> Runs:
        """For a glance at two revisions, which are the positions 0 and 1. `fresh` is as in `Readings`."""
        readings = replace(self._readings((first, second), metric, choices), fresh=fresh)
        return Runs(1, readings, self._settings(readings), readings.made(), None)

    def with_min_effect(self, min_effect: float) -> "Bisector":
        return replace(self, options=replace(self.options, min_effect=min_effect))

    def _readings(self, revisions: Sequence[Revision], metric: Metric, choices: _Choices) -> Readings:
        return Readings(Launching(self.experiment, [metric], self.others), revisions, metric, choices, self.misled)

    def _settings(self, readings: Readings) -> Settings:
        return Settings(
            self.options.confidence,
            self.options.min_effect,
            self.experiment.budget.left_of(self.allowance),
            readings.metric.noisy,
            lost_bets=self.lost_bets,
            # Positions mean other revisions in another range, which must not get the same tosses.
            seed=digest(self.experiment.coin_seed, [revision.id for revision in readings.revisions]),
        )
