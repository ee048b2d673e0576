"""Measures each task of a sweep on the next free worker, and stores its result."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.sweep.plan import Task, configurations, flag_of, revisions_in, tasks, why_missing
from trainbisect.commands.sweep.searches import with_searches
from trainbisect.commands.sweep.swept import MainLine, SweptSeries
from trainbisect.executors.choice import open_executor
from trainbisect.executors.executor import Executor
from trainbisect.executors.worker import Worker
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.opening import pool_for
from trainbisect.experiment.replay import Replay
from trainbisect.history.choice import open_history
from trainbisect.metadata.versions import parse_version
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.measurement import Machine
from trainbisect.values.metric import FailureKind
from trainbisect.values.options import UPSTREAM, EnvironmentOptions, HistoryOptions, Options, SweepRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.sweep import SweepRecord, TaskReport, TaskStatus
from trainbisect.values.results import ENVIRONMENT_NAME, PYTHON, Unreadable
from trainbisect.values.revision import Project, Revision
from trainbisect.values.workload import Configuration, Workload
from trainbisect.workloads.families import BenchmarkFamily, family_named


def sweep(request: SweepRequest, observer: Observer) -> SweepRecord:
    started, set_aside = time.monotonic(), []
    repo = with_default_repository(request.options, request.benches).history.repo
    history_options = HistoryOptions(repo or UPSTREAM)
    options = replace(request.options, history=history_options, run=replace(request.options.run, fresh=True))
    families = {each.name: each for each in (family_named(bench, repo) for bench in request.benches)}
    chosen = configurations(families, request.params)
    missing = {each: why_missing(families[each.bench], each) for each in chosen}
    _require_named(request.params, missing)
    workloads = {each: families[each.bench].workload(each) for each in chosen if not missing[each]}
    for workload in workloads.values() if options.run.has_several_workers else ():
        workload.refuse_several_workers()

    def note_set_aside(file: Unreadable) -> None:
        set_aside.append(file)
        observer.say(f"{file.path} is corrupt: {file.reason}")

    @cache
    def writer_for(machine: Machine) -> ResultWriter:
        """Each host has its own series, since hosts differ in speed."""
        return ResultWriter(request.results, machine, *_asv_names(options.environment), note_set_aside)

    needs = {each.uses_gpu for each in workloads.values()}
    on_gpus = True if True in needs else None if None in needs else False
    with closing(open_history(options)) as history, open_executor(options, history, on_gpus, observer) as executor:
        machines = {worker.machine: worker.id.host for worker in executor.workers()}
        writers = [writer_for(machine) for machine in machines]
        revisions = revisions_in(history, request.spans, request.steps)
        line = MainLine.through(history, revisions, request.spans) if request.find else None
        stored_by = () if request.options.run.fresh else writers
        reports = {
            task: _without_a_run(task, families[task.configuration.bench], stored_by)
            for task in tasks(revisions, chosen)
        }
        waiting = [task for task, report in reports.items() if report is None]
        observer.say(f"{counted(len(revisions), 'commit')}, {counted(len(waiting), 'run')} to make")
        runner = _TaskRunner((revisions[0], revisions[-1]), families, writer_for)
        for configuration in dict.fromkeys(task.configuration for task in waiting):
            runner.prepare(
                configuration, partial(_experiment, workloads[configuration], options, history, executor, observer)
            )
        reports |= _shared_out(waiting, runner, executor)
    done = tuple(filter(None, reports.values()))
    _require_named(request.params, {each: _why_always_skipped(each, done) for each in chosen})
    names = ", ".join(dict.fromkeys(machine.name for machine in machines))
    record = SweepRecord(request.results, names, done, tuple(set_aside), time.monotonic() - started)
    if line is None:
        return record
    swept = SweptSeries(
        request.results,
        {each: families[each.bench].group() for each in chosen if not _why_always_skipped(each, done)},
        {writer.machine.name: writer.machine for writer in writers},
        {writer_for(machine).machine.name: host for machine, host in machines.items()},
        _asv_names(options.environment)[0],
        line,
    )
    request = replace(request, options=replace(request.options, history=history_options))
    return replace(with_searches(record, request, swept, observer), seconds=time.monotonic() - started)


def _experiment(
    workload: Workload, options: Options, history: History, executor: Executor, observer: Observer
) -> Experiment:
    pool = pool_for(workload, options.environment, observer)
    replay = Replay(history, workload, options)
    return Experiment(history, workload, pool, executor, replay, Budget(), observer)


@dataclass
class _TaskRunner:
    """A configuration that cannot be set up is reported, and must not cost a night of the others' results."""

    ends: tuple[Revision, Revision]
    families: Mapping[str, BenchmarkFamily]
    writer_for: Callable[[Machine], ResultWriter]
    experiments: dict[Configuration, Experiment] = field(default_factory=dict)
    errors: dict[Task, str] = field(default_factory=dict)

    def prepare(self, configuration: Configuration, make: Callable[[], Experiment]) -> None:
        try:
            self.experiments[configuration] = make()
            self.experiments[configuration].plan(*self.ends)
        except SetupError as error:
            self.errors |= {Task(end, configuration): str(error) for end in self.ends}

    def run(self, task: Task, worker: Worker) -> TaskReport:
        revision, configuration = task.revision, task.configuration
        # One end may merely pin what this device cannot have. Where both fail, so would everything between them.
        if all(Task(end, configuration) in self.errors for end in self.ends):
            return _report(task, TaskStatus.ERROR, self.errors[Task(self.ends[1], configuration)])
        experiment = self.experiments[configuration]
        try:
            measurement = experiment.measure_in_turn(RunRequest(worker, revision))
            failure = measurement.failure
            if failure is not None and failure.kind is FailureKind.SETUP and revision in self.ends:
                require_usable(revision, measurement)
            if failure is None and revision == self.ends[1]:  # an older revision may lack a metric that came later
                require_usable(revision, measurement, experiment.workload)
        except SetupError as error:
            self.errors[task] = str(error)
            return _report(task, TaskStatus.ERROR, str(error))
        family = self.families[configuration.bench]
        self.writer_for(worker.machine).add(
            revision,
            family.group(),
            configuration.params,
            family.tracked(configuration, measurement),
            measurement,
            experiment.selector.environment_of(revision),
            _coming_release(experiment.selector.projects.get(revision.id, Project(None))),
        )
        if failure is None:
            return _report(task, TaskStatus.MEASURED)
        return _report(task, TaskStatus.FAILED if failure.is_evidence else TaskStatus.SKIPPED, failure.signature)


def _shared_out(tasks: Sequence[Task], runner: _TaskRunner, executor: Executor) -> dict[Task, TaskReport]:
    waiting, reports = deque(tasks), {}

    def keep_busy(worker: Worker) -> None:
        while waiting and not worker.lost:
            task = waiting.popleft()
            reports[task] = runner.run(task, worker)

    executor.at_once([partial(keep_busy, worker) for worker in executor.workers(timed=True)])
    return reports


def _asv_names(options: EnvironmentOptions) -> tuple[str, str]:
    """asv's environment name and Python. Pins get their own of both, since asv's site tells series by the latter."""
    if not options.requirements and options.python is None:
        return ENVIRONMENT_NAME, PYTHON
    # A digest, because either option may hold a path or a private address, and results are published.
    pins = digest(options.python, sorted(set(options.requirements)))[:8]
    return f"{ENVIRONMENT_NAME}-{pins}", f"{PYTHON}-{pins}"


def _coming_release(project: Project) -> str | None:
    version = parse_version(project.version or "")
    return version.base_version if version and version.is_devrelease else None


def _without_a_run(task: Task, family: BenchmarkFamily, writers: Sequence[ResultWriter]) -> TaskReport | None:
    configuration = task.configuration
    if reason := why_missing(family, configuration):
        return _report(task, TaskStatus.SKIPPED, reason)
    group, metrics = family.group(), family.tracked(configuration)
    stored = (each.is_measured(task.revision, group, configuration.params, metrics) for each in writers)
    if any(stored):
        return _report(task, TaskStatus.STORED)
    return None


def _report(task: Task, status: TaskStatus, reason: str = "") -> TaskReport:
    return TaskReport(task.revision, task.configuration, status, reason)


def _why_always_skipped(configuration: Configuration, reports: Sequence[TaskReport]) -> str | None:
    own = [report for report in reports if report.configuration == configuration]
    return own[0].reason if all(report.status is TaskStatus.SKIPPED for report in own) else None


def _require_named(named: Mapping[str, Sequence[str]], missing: Mapping[Configuration, str | None]) -> None:
    """What was asked for by name must run somewhere, though not in every combination."""
    for flag, values in named.items():
        for value in values:
            reasons = [reason for configuration, reason in missing.items() if configuration.params.get(flag) == value]
            if all(reasons):
                raise SetupError(
                    f"nothing can be measured with {flag_of(flag)} {value}",
                    *dict.fromkeys(filter(None, reasons)),
                    next_step=f"another {flag}, or leave out {flag_of(flag)} to skip what is missing",
                )
    if all(missing.values()):
        reasons = list(dict.fromkeys(missing.values()))
        raise SetupError("nothing can be measured here", *filter(None, reasons), next_step="another benchmark or range")
