"""The experiment for a user's command, whose runs depend on those before them."""

from dataclasses import replace
from functools import cached_property

from trainbisect.experiment.experiment import Experiment
from trainbisect.store.journal import Journal
from trainbisect.values.measurement import Measurement
from trainbisect.values.revision import Revision
from trainbisect.workloads.command.command import SEED, Command
from trainbisect.workloads.logs.precision import CoarserPrecision
from trainbisect.workloads.logs.units import FirstUnit


class CommandLaboratory(Experiment):
    """Each run gets the next seed, and each printed value is read in the unit and at the precision of the others.

    No two runs share a seed, even at different revisions. If they did, all the revisions before a harmless reshuffle
    would agree, and all those after it, which is just how a real step looks.
    """

    workload: Command

    @cached_property
    def _precision(self) -> CoarserPrecision:
        return CoarserPrecision()

    @cached_property
    def _units(self) -> FirstUnit:
        return FirstUnit()

    def _workload_for_a_run(self) -> Command:
        command = self.workload
        if command.is_seeded:
            self.workload = replace(command, seed=command.seed + 1)
        return command

    def _record(self, revision: Revision, measurement: Measurement, reused: bool) -> Measurement:
        return super()._record(revision, self._precision.aligned(self._units.converted(measurement)), reused)


def with_unused_seed(command: Command, journal: Journal) -> Command:
    """Each run in the journal took one seed, so a resumed search gets the seeds that an unbroken one would."""
    if not command.is_seeded:
        return command
    runs = [run for _, run in journal.read()]
    # Workers finish out of order, so an interrupt can leave gaps among the seeds.
    return replace(command, seed=max([len(runs), *(int(run.facts.get(SEED, -1)) + 1 for run in runs)]))
