"""The one way to measure: choose the revision's environment, look in the journal, and otherwise make a run."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from trainbisect.base.digest import digest
from trainbisect.base.errors import RevisionSetupError, SetupError
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.executor import Executor
from trainbisect.executors.in_order import InOrder
from trainbisect.executors.worker import RunSpec, Worker
from trainbisect.experiment.recorder import Recorder
from trainbisect.experiment.replay import Replay, context_of
from trainbisect.experiment.selector import EnvironmentSelector, Side
from trainbisect.experiment.turns import Pairing, Turns, joined
from trainbisect.experiment.working_files import WorkingFiles, unused_edits
from trainbisect.runner.counting import with_wanted_counts
from trainbisect.runner.failures import lacked_resources
from trainbisect.runner.turns import CannotTakeTurns
from trainbisect.runner.warm.interpreter import CannotStartWarm
from trainbisect.values.budget import Budget
from trainbisect.values.environment import Runtime
from trainbisect.values.history import History
from trainbisect.values.launch import WarmStart
from trainbisect.values.measurement import Hiding, Measurement, TimingGroup
from trainbisect.values.metric import Failure, FailureKind, Metric
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision, Source
from trainbisect.values.workload import Watchers, Workload
from trainbisect.workloads.alignment.origins import with_short_origins


@dataclass(frozen=True)
class RunRequest:
    worker: Worker
    revision: Revision
    choice: EnvironmentChoice | None = None  # None for the revision's own environment
    warm: WarmStart | None = None  # where that is not possible, the run is cold
    crowded: bool = False  # other runs use its device meanwhile
    drawn_against: tuple[str, str] | None = None  # as in Measurement
    fresh: bool = False  # the journal must not answer it
    wait_to_record: Callable[[], None] = lambda: None  # as `InOrder` gives it
    pairing: Pairing | None = None  # where the two cannot take turns, the run is made alone


class Contention(Exception):
    """A run that shared its device ran out of time or memory, now or before a resume. The others may be to blame."""


@dataclass
class Experiment:
    history: History
    workload: Workload
    pool: EnvironmentPool
    executor: Executor
    replay: Replay
    budget: Budget
    observer: Observer
    shortens: bool = True  # whether a long training may be searched with shorter runs

    def __post_init__(self) -> None:
        self.selector = EnvironmentSelector(self.pool)
        self.working_files = WorkingFiles(self.history, self.workload, self.observer)
        self.recorder = Recorder(self.budget, self.observer)
        self.measurements = self.recorder.measurements
        self.turns = Turns(self.observer)
        self._call = uuid.uuid4().hex[:12]
        self._runs_in: Counter[TimingGroup] = Counter()
        self.ends: Sequence[Revision] = ()  # of the range, once it is planned
        self.steps: int | None = None  # after which every run is ended, as experiment/lengths.py chooses
        self.is_piloting = False
        self.uncommitted: Sequence[str] = ()  # further files of which runs must tell whether they read them
        self._packages_at_ends: dict[str, tuple[str, ...]] = {}  # by revision, the good end first
        # No two runs share a seed, even at different revisions. Otherwise a harmless reshuffle would look like a step.
        self._seed = self.replay.unused_seed() if self.workload.is_seeded else 0

    def begin_search(self, good: Revision, bad: Revision) -> str | None:
        """As `Replay.begin`, which may move to another journal."""
        note = self.replay.begin((good, bad), self.budget.limit)
        self._seed = self.replay.unused_seed() if self.workload.is_seeded else 0
        return note

    def plan(self, *ends: Revision) -> None:
        """Prepare for a range. Trouble in setting up an end is an error; elsewhere it only rules a revision out."""
        self.working_files = WorkingFiles(self.history, self.workload, self.observer, ends)
        sources = [(end, self.working_files.with_held(self.history.source(end))) for end in ends]
        for _, source in sources:
            self.workload.refuse_source(source)
        self.working_files.plan([source for _, source in sources])
        self.ends = ends
        self._packages_at_ends = {end.id: source.packages for end, source in sources}
        self.selector.plan([(end, source.project) for end, source in sources])

    def cut_to(self, steps: int | None) -> None:
        """Runs of two lengths are never compared, so `measurements` begins again."""
        self.steps = steps
        self.recorder.set_aside()

    def keep_length(self) -> Callable[[], None]:
        """Returns a function that goes back to the present length, and to the runs that have been made at it."""
        steps, runs = self.steps, list(self.measurements)

        def go_back() -> None:
            self.cut_to(steps)
            self.recorder.take_back(runs)

        return go_back

    @contextmanager
    def piloting(self) -> Iterator[None]:
        """Meanwhile a run is ended if its training proves to be long. Otherwise it is a whole run like any other."""
        self.is_piloting = True
        try:
            yield
        finally:
            self.is_piloting = False

    @property
    def coin_seed(self) -> str:
        """Each length has tosses of its own, since the earlier ones are known by the time that it is chosen."""
        set_aside = self.recorder.count - len(self.measurements)
        return f"{self.replay.seed} {set_aside}" if set_aside else self.replay.seed

    def source_of(self, revision: Revision, check_out: Callable[[Revision], Source] | None = None) -> Source:
        """Put it on disk as a run sees it."""
        source = (check_out or self.history.source)(revision)
        return self.working_files.followed_by(self.working_files.with_held(source), self.uncommitted)

    def runtime_of(self, side: Side) -> Runtime:
        """Put it on disk, over its environment. The next run may overwrite its folder."""
        source = self._source_in(side.revision, side.choice, self.history.source)
        return self.pool.runtime(side.choice, side.revision, source)

    def metric(self, name: str) -> Metric:
        """With the unit in which the runs so far gave it, which may tell its direction."""
        unit = next((run.unit(name) for run in self.measurements if run.unit(name)), "")
        return self.workload.metric(name, unit)

    @property
    def notes(self) -> list[str]:
        """Those on the revisions, their files and their environments."""
        unused = sorted({name for run in self.measurements if self.is_fresh(run) for name in run.uncommitted})
        edits = [unused_edits(unused)] if unused else []
        return [*self.history.notes, *self.working_files.notes, *edits, *self.pool.notes, *self.turns.notes]

    def measure(self, revision: Revision, choice: EnvironmentChoice | None = None) -> Measurement:
        return self.measure_at_once([RunRequest(self.executor.lead, revision, choice)])[0]

    def is_fresh(self, measurement: Measurement) -> bool:
        """Whether this call made it, or found that the revision cannot be run."""
        return measurement.timing_group.call in (self._call, "")

    def measure_at_once(self, requests: Sequence[RunRequest]) -> list[Measurement]:
        """Each on its own worker. One that suffers from sharing a device is made again, alone."""
        crowded = self.executor.share_a_device([request.worker for request in requests])
        in_order = InOrder(self.executor.turn, len(requests))

        def attempt(number: int, request: RunRequest) -> Measurement | None:
            with in_order.call(number) as wait, suppress(Contention):
                return self.measure_on_worker(replace(request, crowded=crowded, wait_to_record=wait))
            return None

        runs = self.executor.at_once([partial(attempt, *each) for each in enumerate(requests)])
        return [run or self.measure_at_once([request])[0] for run, request in zip(runs, requests, strict=True)]

    def measure_on_worker(self, request: RunRequest) -> Measurement:
        """For a caller that is itself inside `Executor.at_once`."""
        try:
            return self.measure_as_asked(request)
        except CannotTakeTurns as obstacle:
            had_environment = request.choice or self.selector.chosen.get(request.revision.id)
            alone = self.measure_as_asked(replace(request, pairing=None))
            if alone.failure:  # which is then the revision's own
                return alone
            if had_environment or not self.budget.left:
                self.turns.give_up(str(obstacle))
                return alone
        return self.measure_on_worker(request)  # the pair may only have tried the wrong environment

    def measure_as_asked(self, request: RunRequest) -> Measurement:
        """As `measure_on_worker`, but a pair may raise CannotTakeTurns."""
        revision, selector = request.revision, self.selector
        choice, source_of = (
            request.choice or selector.chosen.get(revision.id),
            partial(self.source_of, check_out=request.worker.source),
        )
        if request.warm is not None:
            with suppress(CannotStartWarm, RevisionSetupError):
                likely = choice or next(selector.candidates(revision, source_of))
                if not self._has_a_cold_run(request, likely):
                    measurement = self._measure_in(request, likely)
                    # Only cold runs try other environments.
                    if choice or not (measurement.failure and measurement.failure.dependency_involved):
                        if choice is None:
                            selector.chosen.setdefault(revision.id, likely)
                        return measurement
            request = replace(request, warm=None)
        if choice is not None:
            return self._measure_in(request, choice)
        try:
            candidates = selector.candidates(revision, source_of)
            choice, measurement = selector.first_to_work(candidates, partial(self._measure_in, request))
        except RevisionSetupError as error:
            return self._rule_out(request, "", error)
        chosen = selector.chosen.setdefault(revision.id, choice)  # another worker may have chosen meanwhile
        return measurement if chosen == choice else self._measure_in(request, chosen)

    def observe(
        self,
        side: Side,
        watchers: Watchers,
        workload: Workload | None = None,
        warm: WarmStart | None = None,
        hiding: Hiding | None = None,
        timeout: float | None = None,
    ) -> tuple[Measurement, ProbeEvents]:
        """A run that further watchers slow, or that lacks some files. So it is no evidence, and is not recorded."""
        worker = self.executor.local

        def run() -> tuple[Measurement, ProbeEvents]:
            spec = self.spec(RunRequest(worker, side.revision, None, warm), side.choice, workload)
            spec = replace(spec, hiding=hiding, timeout=timeout)
            with suppress(CannotStartWarm):
                return worker.observe(spec, self.pool, watchers)
            return worker.observe(replace(spec, warm=None), self.pool, watchers)

        return self.executor.at_once([run])[0]

    def _context(self, request: RunRequest, choice: EnvironmentChoice) -> str:
        length = (f"{self.steps} steps",) if self.steps else ()
        further = (*self.working_files.key, *length, *(request.pairing.key if request.pairing else ()))
        return context_of(choice, request.worker, request.warm, request.crowded, *further)

    def _has_a_cold_run(self, request: RunRequest, choice: EnvironmentChoice) -> bool:
        """A cold run in the journal is both quicker and better than a new warm one.

        For a randomised request, that can only be the run which answered it before the search was interrupted.
        """
        warm, cold = (self._context(replace(request, warm=warm), choice) for warm in (request.warm, None))
        return (
            not request.fresh
            and self.replay.next_context(request.revision, (warm, cold), request.drawn_against) == cold
        )

    def _was_made_alone(self, request: RunRequest, choice: EnvironmentChoice) -> bool:
        """Whether the journal's next run for a crowded request is one that had its device to itself."""
        crowded, alone = (self._context(replace(request, crowded=each), choice) for each in (True, False))
        context = self.replay.next_context(request.revision, (crowded, alone), request.drawn_against)
        return context not in (None, crowded)

    def _measure_in(self, request: RunRequest, choice: EnvironmentChoice) -> Measurement:
        revision, worker = request.revision, request.worker
        if request.crowded and self._was_made_alone(request, choice):
            raise Contention
        self.recorder.environments[choice.environment.key] = choice.environment
        context = self._context(request, choice)
        of_a_pilot = digest(context, "pilot")
        asked = self.replay.next_context(revision, (of_a_pilot, context), None) if self.is_piloting else None
        if not request.fresh and (recalled := self.replay.take(revision, asked or context, request.drawn_against)):
            worker.resume_on(recalled.timing_group.worker)
            _require_turns(request, recalled)
            self.workload = self.workload.settled_by(recalled)
            return self._record(request, recalled, reused=True)
        self.observer.measuring(revision)
        try:
            measurement = self._make(request, choice)
        except RevisionSetupError as error:
            return self._rule_out(request, choice.environment.key, error)
        self.workload = self.workload.settled_by(measurement)
        self.replay.record(of_a_pilot if self.is_piloting and measurement.stopped_after else context, measurement)
        _require_turns(request, measurement)
        return self._record(request, measurement)

    def _make(self, request: RunRequest, choice: EnvironmentChoice) -> Measurement:
        spec, worker = self.spec(request, choice), request.worker
        self._seed = following = self._seed + 1
        try:
            pairing = request.pairing
            measurement = self._make_pair(worker, spec, pairing) if pairing else worker.measure(spec, self.pool)
        except CannotStartWarm:
            if self._seed == following:  # the cold run takes this seed, so that a resumed search leaves no other gaps
                self._seed -= 1
            raise
        measurement = with_wanted_counts(
            measurement, spec.workload, lambda each: worker.measure(replace(spec, workload=each, warm=None), self.pool)
        )
        if request.crowded and measurement.failure and lacked_resources(measurement.failure):
            raise Contention
        group = TimingGroup(self._call, worker.id, request.crowded, measurement.timing_group.launcher)
        self._runs_in[group] += 1
        notes = (*measurement.notes, *worker.notes)
        run = self._runs_in[group]
        measurement = with_short_origins(measurement)
        return replace(measurement, timing_group=group, run=run, notes=notes, drawn_against=request.drawn_against)

    def _make_pair(self, worker: Worker, spec: RunSpec, pairing: Pairing) -> Measurement:
        """Both runs have one seed. An obstacle becomes a failure, so that the journal tells a resumed search of it."""
        revision, choice = pairing.partner.revision, pairing.partner.choice
        try:
            source = self._source_in(revision, choice, worker.partner_source)
            specs = spec, replace(spec, revision=revision, source=source, choice=choice)
            own, other = worker.measure_pair(specs, self.pool, pairing.plan.turns)
            return joined(own, other, pairing, self.workload)
        except (CannotTakeTurns, RevisionSetupError) as obstacle:  # the second may well be the partner's
            failure = Failure(FailureKind.CRASH, obstacle.args[0])
            return Measurement(spec.revision.id, spec.choice.environment.key, {}, failure)

    def spec(self, request: RunRequest, choice: EnvironmentChoice, workload: Workload | None = None) -> RunSpec:
        source = self._source_in(request.revision, choice, request.worker.source)
        seeded = (workload or self.workload).with_seed(self._seed)
        seeded = seeded.as_pilot() if self.is_piloting else seeded.cut_short(self.steps) if self.steps else seeded
        return RunSpec(seeded, request.revision, source, choice, request.warm)

    def _source_in(
        self, revision: Revision, choice: EnvironmentChoice, check_out: Callable[[Revision], Source]
    ) -> Source:
        with RevisionSetupError.from_errors():
            source = self.source_of(revision, check_out)
        if source.siblings:  # those that it needs, and those that would otherwise be imported as they were installed
            source = source.with_siblings(
                {*self.pool.requirements(source.project).provided, *choice.environment.packages}
            )
        oldest, *later = [set(each) - set(source.packages) for each in self._packages_at_ends.values()] or [set()]
        return replace(source, dropped=tuple(sorted(oldest)), not_yet=tuple(sorted(set().union(*later) - oldest)))

    def _rule_out(self, request: RunRequest, environment: str, error: SetupError) -> Measurement:
        if request.revision.id in self._packages_at_ends:
            raise SetupError(error.cause, *error.details, next_step=error.next_step) from None
        failure = Failure(FailureKind.SETUP, error.cause, "\n".join(error.details))
        return self._record(request, Measurement(request.revision.id, environment, {}, failure))

    def _record(self, request: RunRequest, measurement: Measurement, reused: bool = False) -> Measurement:
        request.wait_to_record()
        return self.recorder.add(request.revision, measurement, reused)


def _require_turns(request: RunRequest, run: Measurement) -> None:
    if request.pairing and run.failure:
        raise CannotTakeTurns(run.failure.signature)
