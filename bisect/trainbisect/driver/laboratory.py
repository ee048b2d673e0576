"""The one way to measure: puts a revision in an environment that suits it, runs the workload, and keeps the record."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from trainbisect.digest import digest
from trainbisect.driver.memory import Memory
from trainbisect.driver.observer import Observer
from trainbisect.environments.installation import Installation
from trainbisect.environments.pool import Pool
from trainbisect.errors import SetupError
from trainbisect.measure.probe import Findings
from trainbisect.measure.runner import Runner
from trainbisect.measure.warm import NotWarm
from trainbisect.measure.workload import Watchers, Workload
from trainbisect.values.measurement import Environment, Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.revision import History, Project, Revision


@dataclass(frozen=True)
class Placement:
    """Where a revision runs."""

    installation: Installation
    # Dependencies that the revision would refuse there, with versions that it accepts. Its check is told those.
    waived: Mapping[str, str] = field(default_factory=dict)


class Laboratory:
    def __init__(
        self, history: History, workload: Workload, pool: Pool, runner: Runner, memory: Memory, observer: Observer
    ) -> None:
        self.history = history
        self.workload = workload
        self.observer = observer
        self.measurements: list[Measurement] = []
        self.reused = 0
        self.environments: dict[str, Environment] = {}
        self._pool = pool
        self._runner = runner
        self._warm_runner: Runner | None = None
        self._memory = memory
        self._sitting = uuid.uuid4().hex[:12]
        self._ends: set[str] = set()
        self._projects: dict[str, Project] = {}
        self._placements: dict[str, Placement] = {}
        self._failures_in_every_environment: set[str] = set()
        self._inputs: dict[str, str] = {}

    def plan(self, *ends: Revision) -> None:
        """Prepare for a range. Trouble in setting up an end is an error; elsewhere it only rules a revision out."""
        self._ends = {end.id for end in ends}
        self._pool.plan([(end, self._project(end)) for end in ends])

    def measure(self, revision: Revision, placement: Placement | None = None) -> Measurement:
        if placement := placement or self._placements.get(revision.id):
            return self._run(revision, placement)
        try:
            return self._place(revision)
        except _NotSetUp as trouble:
            if revision.id in self._ends:
                raise trouble.error from None
            failure = Failure(FailureKind.SETUP, trouble.error.cause, "\n".join(trouble.error.details))
            return self._record(revision, Measurement(revision.id, "", {}, failure), reused=False)

    @property
    def takes_shortcuts(self) -> bool:
        return self._runner.warm_starts is not None

    @contextmanager
    def warm(self, patience: float) -> Iterator[None]:
        """Keep warm processes for a while. Meanwhile `observe` uses them too, where it can."""
        self._warm_runner = replace(self._runner, timeout=patience)
        try:
            yield
        finally:
            self._warm_runner = None
            if self._runner.warm_starts is not None:
                self._runner.warm_starts.close()

    def measure_warm(self, revision: Revision, placement: Placement | None) -> Measurement | None:
        """None where the revision needs an environment that has not had a cold run yet."""
        placement = placement or self._placements.get(revision.id)
        if placement is None:
            try:
                placement = Placement(next(self._candidates(revision)))
            except _NotSetUp:
                return None
        try:
            return self._run(revision, placement, self._warm_runner)
        except NotWarm:
            return None

    def observe(
        self,
        revision: Revision,
        watchers: Watchers,
        placement: Placement | None = None,
        workload: Workload | None = None,
    ) -> tuple[Measurement, Findings]:
        """Run a revision that has been measured, with watchers inside. It is no evidence, and is not recorded."""
        placement = placement or self._placements[revision.id]
        source = self.history.source(revision)
        runtime = self._pool.runtime(placement.installation, revision, source, placement.waived)
        if self._warm_runner is not None:
            with suppress(NotWarm):
                return self._warm_runner.observe(workload or self.workload, revision, runtime, watchers, warm=True)
        return self._runner.observe(workload or self.workload, revision, runtime, watchers)

    @contextmanager
    def using(self, history: History) -> Iterator[None]:
        """Take revisions from another history for a while, such as the hunks of a culprit."""
        usual, self.history = self.history, history
        try:
            yield
        finally:
            self.history = usual

    def placement_of(self, revision: Revision) -> Placement:
        return self._placements[revision.id]

    def environment_of(self, revision: Revision) -> Environment | None:
        placement = self._placements.get(revision.id)
        return placement.installation.environment if placement else None

    def declare_the_same(self, first: Revision, second: Revision) -> bool:
        return self._pool.needs(self._project(first)) == self._pool.needs(self._project(second))

    def common_placements(self, first: Revision, second: Revision) -> Iterator[tuple[Placement, Placement]]:
        """Ways to run two measured revisions in one environment, the most ordinary first."""
        own = [self._placements[revision.id].installation for revision in (second, first)]
        pairs = [(self._moved(first, there), self._moved(second, there)) for there in own]
        yield from (pair for pair in pairs if not any(placement.waived for placement in pair))
        joint = self._pool.joint([self._project(first), self._project(second)])
        if joint is not None and joint not in own:
            yield Placement(joint), Placement(joint)
        yield from (pair for pair in pairs if any(placement.waived for placement in pair))

    def _moved(self, revision: Revision, there: Installation) -> Placement:
        accepted = self._placements[revision.id].installation.environment.packages
        refused = self._pool.needs(self._project(revision)).refused_in(there.environment)
        names = {str(canonicalize_name(requirement.name)) for requirement in refused}
        return Placement(there, {name: accepted[name] for name in names & accepted.keys()})

    def _place(self, revision: Revision) -> Measurement:
        """The first run of a revision also proves its environment: a failure is tried in the other candidates."""
        tried: list[tuple[Installation, Measurement]] = []
        try:
            for installation in self._candidates(revision):
                measurement = self._run(revision, Placement(installation))
                tried.append((installation, measurement))
                failure = measurement.failure
                if failure is None:
                    self._pool.keep(installation)
                    self._placements[revision.id] = Placement(installation)
                    return measurement
                if not failure.dependency_involved or failure.signature in self._failures_in_every_environment:
                    break
        except _NotSetUp:
            if not tried:
                raise
        # The last candidate is the nearest to the revision's own day, so its failure is the revision's own.
        signatures = [measurement.failure and measurement.failure.signature for _, measurement in tried]
        installation, measurement = tried[signatures.index(signatures[-1])]
        self._failures_in_every_environment.add(str(signatures[-1]))
        self._placements[revision.id] = Placement(installation)
        return measurement

    def _candidates(self, revision: Revision) -> Iterator[Installation]:
        try:
            yield from self._pool.candidates(revision, self._project(revision), thorough=revision.id in self._ends)
        except SetupError as error:
            raise _NotSetUp(error) from None

    def _project(self, revision: Revision) -> Project:
        if revision.id not in self._projects:
            self._projects[revision.id] = self.history.source(revision).project
        return self._projects[revision.id]

    def _run(self, revision: Revision, placement: Placement, warm_runner: Runner | None = None) -> Measurement:
        environment = placement.installation.environment
        self.environments[environment.key] = environment
        context = digest(environment.key, placement.waived, warm_runner is not None)
        if recalled := self._memory.recall(revision.id, context):
            return self._record(revision, recalled, reused=True)
        self.observer.measuring(revision)
        try:
            source = self.history.source(revision)
            runtime = self._pool.runtime(placement.installation, revision, source, placement.waived)
        except SetupError as error:
            if revision.id in self._ends:
                raise
            failure = Failure(FailureKind.SETUP, error.cause, "\n".join(error.details))
            return self._record(revision, Measurement(revision.id, environment.key, {}, failure), reused=False)
        measurement = (warm_runner or self._runner).measure(self.workload, revision, runtime, warm_runner is not None)
        measurement = replace(measurement, sitting=self._sitting, run=len(self.measurements))
        self._memory.remember(context, measurement)
        return self._record(revision, measurement, reused=False)

    def _record(self, revision: Revision, measurement: Measurement, reused: bool) -> Measurement:
        for path, content in measurement.inputs.items():
            if self._inputs.setdefault(path, content) != content:
                raise SetupError(
                    f"{path} changed between two runs, so their values cannot be compared",
                    next_step="run the same command again, and leave that file alone until it ends",
                )
        self.measurements.append(measurement)
        self.reused += reused
        self.observer.measured(revision, measurement, reused)
        return measurement


class _NotSetUp(Exception):
    """No environment could be made for a revision, as opposed to the errors that running it can raise."""

    def __init__(self, error: SetupError) -> None:
        self.error = error
