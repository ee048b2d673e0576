"""The one way to measure: puts a revision in an environment that suits it, runs the workload, and keeps the record."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.executor import Contention, Executor, RunSpec, Shift, Worker, may_be_timed
from trainbisect.experiment.replay import Replay
from trainbisect.experiment.selector import EnvironmentChoice, EnvironmentSelector, RevisionSetupError
from trainbisect.runner.runner import Runner
from trainbisect.runner.warm import CannotStartWarm
from trainbisect.values.measurement import Environment, Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.progress import Observer
from trainbisect.values.revision import History, Project, Revision, Source
from trainbisect.values.workload import Watchers, Workload


class Experiment:
    def __init__(
        self,
        history: History,
        workload: Workload,
        pool: EnvironmentPool,
        runner: Runner,
        memory: Replay,
        observer: Observer,
    ) -> None:
        self.history = history
        self.workload = workload
        self.observer = observer
        self.measurements: list[Measurement] = []
        self.reused = 0
        self.environments: dict[str, Environment] = {}
        self.executor: Executor | None = None  # without one, runs are made here, one at a time
        self._usual_history = history
        self._pool = pool
        self._runner = runner
        self._warm_runner: Runner | None = None
        self._memory = memory
        self._sitting = uuid.uuid4().hex[:12]
        self._runs_in: Counter[str] = Counter()  # by sitting
        self._ends: dict[str, Revision] = {}
        self._opening: dict[str, Measurement] = {}
        self._projects: dict[str, Project] = {}
        self._selector = EnvironmentSelector(pool)
        self._packages_at_ends: list[tuple[str, ...]] = []
        self._inputs: dict[str, str] = {}

    def plan(self, *ends: Revision) -> None:
        """Prepare for a range. Trouble in setting up an end is an error; elsewhere it only rules a revision out."""
        self._ends = {end.id: end for end in ends}
        for end in ends:
            source = self.history.source(end)
            self._projects[end.id] = source.project
            self._packages_at_ends.append(source.packages)
        self._pool.plan([(end, self.project_of(end)) for end in ends])

    def measure(self, revision: Revision, choice: EnvironmentChoice | None = None) -> Measurement:
        if self.executor is None:
            return self.measure_in(None, revision, choice)
        near = self.executor.neighbours(timed=may_be_timed(self.workload))
        if not self.measurements and revision.id in self._ends and len(near) > 1:
            # Both ends are about to be asked for, and then their repeats.
            turns = [*self._ends.values(), *reversed(self._ends.values())]
            requests = [(worker, end, None) for worker, end in zip(near, turns, strict=False)]
            self._opening = {run.revision: run for run in reversed(self.measure_at_once(requests))}
        early = self._opening.pop(revision.id, None) if choice is None else None
        return early or self.measure_at_once([(self.executor.workers()[0], revision, choice)])[0]

    @property
    def can_measure_at_once(self) -> bool:
        """Local workers have their own copies of the usual history only."""
        return self.executor is not None and (self.executor.remote or self.history is self._usual_history)

    def measure_at_once(
        self, requests: Sequence[tuple[Worker, Revision, EnvironmentChoice | None]]
    ) -> list[Measurement]:
        executor = self.executor
        assert executor is not None
        crowded = executor.crowd([worker for worker, _, _ in requests])

        def attempt(worker: Worker, revision: Revision, choice: EnvironmentChoice | None) -> Measurement | None:
            with suppress(Contention):
                return self.measure_in(Shift(executor, worker, crowded), revision, choice)
            return None

        runs = executor.at_once([partial(attempt, *request) for request in requests])
        return [run or self.measure_at_once([request])[0] for run, request in zip(runs, requests, strict=True)]

    def measure_in(
        self, shift: Shift | None, revision: Revision, choice: EnvironmentChoice | None = None
    ) -> Measurement:
        """With a shift, call it from `Executor.at_once`."""
        if choice := choice or self._selector.chosen.get(revision.id):
            return self._run(revision, choice, shift=shift)
        try:
            choice, measurement = self._selector.first_to_work(
                self._candidates(revision, shift), partial(self._run, revision, shift=shift)
            )
        except RevisionSetupError as trouble:
            return self._rule_out(revision, "", trouble.error)
        # Another worker may have placed it meanwhile.
        placed = self._selector.chosen.setdefault(revision.id, choice)
        return measurement if placed == choice else self._run(revision, placed, shift=shift)

    @property
    def takes_shortcuts(self) -> bool:
        return self._runner.warm_starts is not None and not (self.executor and self.executor.remote)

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

    def measure_warm(self, revision: Revision, choice: EnvironmentChoice | None) -> Measurement | None:
        """None where the revision needs an environment that has not had a cold run yet."""
        choice = choice or self._selector.chosen.get(revision.id)
        if choice is None:
            try:
                choice = next(self._candidates(revision))
            except RevisionSetupError:
                return None
        try:
            return self._run(revision, choice, self._warm_runner)
        except CannotStartWarm:
            return None

    def observe(
        self,
        revision: Revision,
        watchers: Watchers,
        choice: EnvironmentChoice | None = None,
        workload: Workload | None = None,
    ) -> tuple[Measurement, ProbeEvents]:
        """Run a revision that has been measured, with watchers inside. It is no evidence, and is not recorded."""
        choice = choice or self._selector.chosen[revision.id]
        source = self._source(revision, None)
        runtime = self._pool.runtime(choice.installation, revision, source, choice.waived)
        if self._warm_runner is not None:
            with suppress(CannotStartWarm):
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

    def ways_to_place(self, revision: Revision) -> Iterator[EnvironmentChoice]:
        """The environments that might suit a revision, best first, for a caller that will not measure it."""
        return map(EnvironmentChoice, self._pool.candidates(revision, self.project_of(revision), thorough=True))

    def placement_of(self, revision: Revision) -> EnvironmentChoice:
        return self._selector.chosen[revision.id]

    def environment_of(self, revision: Revision) -> Environment | None:
        choice = self._selector.chosen.get(revision.id)
        return choice.installation.environment if choice else None

    def declare_the_same(self, first: Revision, second: Revision) -> bool:
        return self._pool.needs(self.project_of(first)) == self._pool.needs(self.project_of(second))

    def common_placements(
        self, first: Revision, second: Revision
    ) -> Iterator[tuple[EnvironmentChoice, EnvironmentChoice]]:
        """Ways to run two measured revisions in one environment, the most ordinary first."""
        return self._selector.in_common((first, self.project_of(first)), (second, self.project_of(second)))

    def _candidates(self, revision: Revision, shift: Shift | None = None) -> Iterator[EnvironmentChoice]:
        return self._selector.candidates(revision, partial(self.project_of, revision, shift), revision.id in self._ends)

    def project_of(self, revision: Revision, shift: Shift | None = None) -> Project:
        if revision.id not in self._projects:
            self._projects[revision.id] = self._source(revision, shift).project
        return self._projects[revision.id]

    def _source(self, revision: Revision, shift: Shift | None) -> Source:
        own = shift.source(revision) if shift and self.history is self._usual_history else None
        source = own or self.history.source(revision)
        oldest, *later = [set(packages) - set(source.packages) for packages in self._packages_at_ends] or [set()]
        return replace(source, dropped=tuple(sorted(oldest)), not_yet=tuple(sorted(set().union(*later) - oldest)))

    def _run(
        self,
        revision: Revision,
        choice: EnvironmentChoice,
        warm_runner: Runner | None = None,
        shift: Shift | None = None,
    ) -> Measurement:
        environment = choice.installation.environment
        self.environments[environment.key] = environment
        context = digest(environment.key, choice.waived, warm_runner is not None, *(shift.identity if shift else ()))
        if recalled := self._memory.recall(revision.id, context):
            if shift:
                shift.resume(recalled)
            return self._record(revision, recalled, reused=True)
        self.observer.measuring(revision)
        try:
            measurement = self._make(revision, choice, warm_runner, shift)
        except RevisionSetupError as trouble:
            return self._rule_out(revision, environment.key, trouble.error)
        sitting = shift.worker.seat.sitting(self._sitting, shift.crowded) if shift else self._sitting
        self._runs_in[sitting] += 1
        run = self._runs_in[sitting] if shift else len(self.measurements)
        measurement = replace(measurement, sitting=sitting, run=run)
        self._memory.remember(context, measurement)
        return self._record(revision, measurement, reused=False)

    def _make(
        self, revision: Revision, choice: EnvironmentChoice, warm_runner: Runner | None, shift: Shift | None
    ) -> Measurement:
        with RevisionSetupError.from_errors():
            source = self._source(revision, shift)
        if shift is None:
            with RevisionSetupError.from_errors():
                runtime = self._pool.runtime(choice.installation, revision, source, choice.waived)
            runner = warm_runner or self._runner
            return runner.measure(self._workload_for_a_run(), revision, runtime, warm_runner is not None)
        spec = RunSpec(self._workload_for_a_run(), revision, source, choice.installation, choice.waived)
        return shift.run(spec, self._pool)

    def _workload_for_a_run(self) -> Workload:
        return self.workload

    def _rule_out(self, revision: Revision, environment: str, error: SetupError) -> Measurement:
        if revision.id in self._ends:
            raise error from None
        failure = Failure(FailureKind.SETUP, error.cause, "\n".join(error.details))
        return self._record(revision, Measurement(revision.id, environment, {}, failure), reused=False)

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
