"""Keeps the measurements of one experiment, made or reused, and sees to it that they can be compared."""

from collections.abc import Iterable

from trainbisect.base.errors import SetupError
from trainbisect.experiment.levels import Levels
from trainbisect.values.budget import Budget
from trainbisect.values.measurement import ALWAYS_MEASURED, Environment, Measurement
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision
from trainbisect.workloads.alignment.lines import FirstLines
from trainbisect.workloads.alignment.meanings import FirstMeaning
from trainbisect.workloads.alignment.origins import FirstOrigin
from trainbisect.workloads.alignment.precision import CoarserPrecision
from trainbisect.workloads.alignment.units import FirstUnit

_NO_NUMBER = (
    "no number was read from that run, so only its time and memory can be judged; "
    "`trainbisect metrics -- COMMAND` shows what a run gives, and --pattern reads the rest"
)


def _gave_no_number(run: Measurement) -> bool:
    judged = {name for name, each in run.metrics.items() if not each.by_name_only}
    return run.from_script and not run.failure and judged.issubset(ALWAYS_MEASURED)


class Recorder:
    def __init__(self, budget: Budget, observer: Observer) -> None:
        self.measurements: list[Measurement] = []  # of the present length
        self.count = 0  # of any length
        self.reused = 0  # how many of them came from the journal
        self.environments: dict[str, Environment] = {}  # by key
        self._budget = budget
        self._observer = observer
        self._inputs: dict[str, str] = {}
        self._disturbances: set[str] = set()
        self._align_anew()

    def set_aside(self) -> None:
        self.measurements.clear()
        self._align_anew()

    def take_back(self, runs: Iterable[Measurement]) -> None:
        """Runs that were set aside. Later ones are aligned with them again."""
        self.measurements.extend(map(self._aligned, runs))

    def _aligned(self, run: Measurement) -> Measurement:
        run = self._lines.kept(self._origins.kept(self._meanings.kept(run)))
        return self._levels.levelled(self._precision.aligned(self._units.converted(run)))

    def _align_anew(self) -> None:
        self._meanings, self._origins, self._lines = FirstMeaning(), FirstOrigin(), FirstLines()
        self._units, self._precision, self._levels = FirstUnit(), CoarserPrecision(), Levels()

    def add_aside(self, revision: Revision, measurement: Measurement) -> Measurement:
        """A run that is counted and shown, but must not be compared with the others."""
        self.add(revision, measurement)
        return self.measurements.pop()

    def add(self, revision: Revision, measurement: Measurement, reused: bool = False) -> Measurement:
        """Returns it with its printed values in the unit, and at the precision, of the earlier ones."""
        measurement = self._aligned(measurement)
        for path, content in measurement.inputs.items():
            if self._inputs.setdefault(path, content) != content:
                raise SetupError(
                    f"{path} changed between two runs, so their values cannot be compared",
                    next_step="run it again; leave that file alone until it ends, and out of --allow-write",
                )
        if not (reused or measurement.timing_group.crowded):
            for text in sorted(set(measurement.disturbances) - self._disturbances):
                self._disturbances.add(text)
                self._observer.say(f"during a run, {text}; timings may need many more runs")
        self.measurements.append(measurement)
        self.count, self.reused = self.count + 1, self.reused + reused
        self._budget.spend()
        self._observer.measured(revision, measurement, reused)
        if self.count == 1 and _gave_no_number(measurement):
            self._observer.say(_NO_NUMBER)
        return measurement
