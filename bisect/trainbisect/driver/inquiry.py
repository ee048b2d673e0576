"""Runs the pure search against real measurements, within one budget for a whole `find`."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.driver.laboratory import Laboratory, Placement
from trainbisect.search.locate import locate
from trainbisect.search.terms import Finding, Progress, Reading, Settings
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.revision import Revision


class Inquiry:
    def __init__(self, laboratory: Laboratory, settings: Settings) -> None:
        self.laboratory = laboratory
        self.settings = settings

    def locate(
        self,
        line: Sequence[Revision],
        metric: Metric,
        placements: Sequence[Placement] | None = None,
        settings: Settings | None = None,
    ) -> Finding:
        """Search a line of revisions, each in its usual environment unless `placements` gives one for each."""
        laboratory = self.laboratory
        settings = settings or self.settings
        left = max(0, self.settings.max_measurements - len(laboratory.measurements))

        def measure(position: int) -> Reading:
            placement = placements[position] if placements else None
            return reading(position, laboratory.measure(line[position], placement), metric)

        def tell(progress: Progress) -> None:
            laboratory.observer.searching(metric.name, progress.phase, progress.suspects, progress.runs_left)

        return locate(
            len(line) - 1,
            measure,
            replace(settings, noisy=metric.noisy, max_measurements=min(left, settings.max_measurements)),
            known=self._known(line, metric, placements),
            on_progress=tell,
        )

    def _known(self, line: Sequence[Revision], metric: Metric, placements: Sequence[Placement] | None) -> list[Reading]:
        """Every run gives all the metrics, so the runs of one search serve the next."""
        positions = {revision.id: position for position, revision in enumerate(line)}
        known = []
        for measurement in self.laboratory.measurements:
            if (position := positions.get(measurement.revision)) is not None:
                usual = self.laboratory.environment_of(line[position])
                environment = placements[position].installation.environment if placements else usual
                if measurement.environment == (environment.key if environment else ""):
                    known.append(reading(position, measurement, metric))
        return known


def reading(position: int, measurement: Measurement, metric: Metric) -> Reading:
    return Reading(position, measurement.value(metric.name), measurement.sitting, measurement.run)
