"""Warm starts, as a way to learn where to look. They only steer: the search that gives the verdict runs cold."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import EnvironmentChoice
from trainbisect.search.equality import same
from trainbisect.search.locate import locate
from trainbisect.search.types import Progress, Reading, Settings
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Value
from trainbisect.values.revision import Revision


class _Disagrees(Exception):
    """A warm run gave another value than a cold one."""


class WarmSearch:
    """Bisects a metric that repeats exactly with warm runs, and then measures each step's two sides cold."""

    def __init__(
        self, experiment: Experiment, line: Sequence[Revision], metric: str, choices: Sequence[EnvironmentChoice] | None
    ) -> None:
        self._experiment = experiment
        self._line = line
        self._metric = metric
        self._placements = choices
        self._cold: dict[int, Value] = {}
        self._warm: dict[int, Value] = {}

    def run(
        self,
        settings: Settings,
        known: Sequence[Reading],
        prior: Sequence[float] | None,
        tell: Callable[[Progress], None],
    ) -> None:
        self._cold = {reading.position: reading.value for reading in known}
        seen = set(self._cold)

        def measure(position: int) -> Reading:
            # A second look at a revision is the confirmation, which must be cold.
            again = position in seen
            seen.add(position)
            measurement = self._measure_cold(position) if again else self._measure_warm(position)
            return Reading(position, measurement.value(self._metric), measurement.sitting, measurement.run)

        end = len(self._line) - 1
        try:
            if settings.noisy is None:  # this shows early whether warm and cold agree, and whether the value repeats
                self._measure_warm(end)
            locate(end, measure, replace(settings, noisy=False), known, prior, tell)
        except _Disagrees:
            return

    def _measure_warm(self, position: int) -> Measurement:
        choice = self._placements[position] if self._placements else None
        measurement = self._experiment.measure_warm(self._line[position], choice)
        if measurement is None:
            return self._measure_cold(position)
        value = measurement.value(self._metric)
        if position not in self._cold:
            if any(same(value, cold) for cold in self._cold.values()):
                self._warm[position] = value
                return measurement
            measurement = self._measure_cold(position)
        self._require_agreement(position, value)
        return measurement

    def _measure_cold(self, position: int) -> Measurement:
        measurement = self._experiment.measure(
            self._line[position], self._placements[position] if self._placements else None
        )
        self._cold[position] = measurement.value(self._metric)
        if position in self._warm:
            self._require_agreement(position, self._warm[position])
        return measurement

    def _require_agreement(self, position: int, warm: Value) -> None:
        if not same(warm, self._cold[position]):
            self._experiment.observer.say(f"{self._metric} differs between a warm and a cold run; going on cold")
            raise _Disagrees
