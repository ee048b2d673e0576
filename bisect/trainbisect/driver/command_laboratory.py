"""The laboratory for a user's command, whose runs depend on those before them."""

from dataclasses import replace
from functools import cached_property

from trainbisect.driver.laboratory import Laboratory
from trainbisect.measure.command import Command
from trainbisect.measure.precision import CoarserPrecision
from trainbisect.measure.units import FirstUnit
from trainbisect.store.journal import Journal
from trainbisect.values.measurement import Measurement
from trainbisect.values.revision import Revision


class CommandLaboratory(Laboratory):
    """Each run gets the next seed, and each printed value is read in the unit and at the precision of the others.

    No two runs share a seed, even at different revisions. If they did, all the revisions before a harmless reshuffle
    would agree, and all those after it, which is just how a real step looks.
    """

    @cached_property
    def _precision(self) -> CoarserPrecision:
        return CoarserPrecision()

    @cached_property
    def _units(self) -> FirstUnit:
        return FirstUnit()

    def _record(self, revision: Revision, measurement: Measurement, reused: bool) -> Measurement:
        if isinstance(self.workload, Command) and self.workload.is_seeded and measurement.sitting and not reused:
            self.workload = replace(self.workload, seed=self.workload.seed + 1)
        return super()._record(revision, self._precision.aligned(self._units.converted(measurement)), reused)


def with_unused_seed(command: Command, journal: Journal) -> Command:
    """Each run in the journal took one seed, so a resumed search gets the seeds that an unbroken one would."""
    return replace(command, seed=len(journal.read())) if command.is_seeded else command
