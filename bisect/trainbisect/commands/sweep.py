"""`run`: measures many commits into asv's results."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.commands import sweep_plan
from trainbisect.commands.sweep_plan import Task, why_missing
from trainbisect.config.machine import this_machine
from trainbisect.executors.choice import uses_gpu
from trainbisect.executors.executor import Executor, Shift
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import experiment_for, history_for, open_crew, workload_for
from trainbisect.metadata.versions import parse_version
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.measurement import Machine
from trainbisect.values.metric import FailureKind
from trainbisect.values.options import Target
from trainbisect.values.progress import Observer
from trainbisect.values.records.sweep import SweepRecord, TaskReport, TaskStatus
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import History, Project, Revision
from trainbisect.workloads.benchmarks.series import Configuration, environment_names, group_of


@dataclass(frozen=True)
class SweepRequest:
    spans: tuple[tuple[str, ...], ...]  # each is one revision, or the two ends of a range
    target: Target  # the repository and the environment; a configuration fills in the rest
    benches: tuple[str, ...]
    results: Path
    named: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the devices, precisions and models asked for
    steps: int | None = None
    fresh: bool = False  # also measure what is stored


def sweep(request: SweepRequest, observer: Observer) -> SweepRecord:
    started = time.monotonic()
    chosen = sweep_plan.configurations(request.benches, request.named)
    _require_named(request.named, {configuration: why_missing(configuration) for configuration in chosen})
    set_aside = []

    def note_set_aside(file: Unreadable) -> None:
        set_aside.append(file)
        observer.say(f"{file.path} is corrupt: {file.reason}")

    @cache
    def writer_for(machine: Machine) -> ResultWriter:
        """Each host has its own series, since hosts differ in speed."""
        return ResultWriter(request.results, machine, *environment_names(request.target), note_set_aside)

    on_gpus = any(uses_gpu(each.device) and not why_missing(each) for each in chosen)
    with closing(history_for(request.target)) as history, open_crew(request.target, on_gpus, observer) as executor:
        machines = dict.fromkeys(worker.machine for worker in executor.workers()) if executor else [this_machine()]
        writers = [writer_for(machine) for machine in machines]
        line = sweep_plan.revisions(history, request.spans, request.steps)
        reports = {task: _without_a_run(task, writers, request.fresh) for task in sweep_plan.tasks(line, chosen)}
        waiting = [task for task, report in reports.items() if report is None]
        observer.say(f"{counted(len(line), 'commit')}, {counted(len(waiting), 'run')} to make")
        worker = _Worker(request.target, history, (line[0], line[-1]), writer_for, observer)
        reports |= (
            _shared_out(waiting, worker, executor) if executor else {task: worker.perform(task) for task in waiting}
        )
    done = tuple(filter(None, reports.values()))
    _require_named(request.named, {configuration: _why_always_skipped(configuration, done) for configuration in chosen})
    names = ", ".join(dict.fromkeys(machine.name for machine in machines))
    return SweepRecord(request.results, names, done, tuple(set_aside), time.monotonic() - started)


class _Worker:
    """Performs tasks in any order, with a experiment for each configuration."""

    def __init__(
        self,
        target: Target,
        history: History,
        ends: Sequence[Revision],
        writer_for: Callable[[Machine], ResultWriter],
        observer: Observer,
    ) -> None:
        self._target = target
        self._history = history
        self._ends = ends
        self._writer_for = writer_for
        self._observer = observer
        self._experiments: dict[Configuration, Experiment] = {}
        self._errors: dict[Configuration, dict[str, str]] = {}  # by revision

    def perform(self, task: Task, shift: Shift | None = None) -> TaskReport:
        revision, configuration = task.revision, task.configuration
        errors = self._errors.setdefault(configuration, {})
        # One end may merely pin what this device cannot have. Where both fail, so would everything between them.
        if all(end.id in errors for end in self._ends):
            return _report(task, TaskStatus.ERROR, errors[self._ends[-1].id])
        try:
            experiment = self._experiment(configuration)
            measurement = experiment.measure_in(shift, revision) if shift else experiment.measure(revision)
            failure = measurement.failure
            if failure is not None and failure.kind is FailureKind.SETUP and revision in self._ends:
                require_usable(revision, measurement, ())
        except SetupError as error:
            # One benchmark that cannot be set up must not cost a night of the others' results.
            errors[revision.id] = str(error)
            return _report(task, TaskStatus.ERROR, str(error))
        self._writer_for(shift.worker.machine if shift else this_machine()).add(
            revision,
            group_of(configuration.bench),
            configuration.params,
            configuration.metrics,
            measurement,
            experiment.environment_of(revision),
            _coming_release(experiment.project_of(revision, shift)),
        )
        if failure is None:
            return _report(task, TaskStatus.MEASURED)
        return _report(task, TaskStatus.FAILED if failure.is_evidence else TaskStatus.SKIPPED, failure.signature)

    def _experiment(self, configuration: Configuration) -> Experiment:
        if configuration not in self._experiments:
            target = configuration.target(self._target)
            experiment = experiment_for(target, self._history, workload_for(target), self._observer, fresh=True)
            experiment.plan(*self._ends)
            self._experiments[configuration] = experiment
        return self._experiments[configuration]


def _coming_release(project: Project) -> str | None:
    version = parse_version(project.version or "")
    return version.base_version if version and version.is_devrelease else None


def _shared_out(tasks: Sequence[Task], worker: _Worker, executor: Executor) -> dict[Task, TaskReport]:
    """Each of the executor takes the next task when it is free."""
    waiting, reports = deque(tasks), {}

    def keep_busy(shift: Shift) -> None:
        while waiting and not shift.worker.lost:
            task = waiting.popleft()
            reports[task] = worker.perform(task, shift)

    executor.at_once([partial(keep_busy, Shift(executor, each)) for each in executor.workers(timed=True)])
    return reports


def _without_a_run(task: Task, writers: Sequence[ResultWriter], fresh: bool) -> TaskReport | None:
    configuration = task.configuration
    if reason := why_missing(configuration):
        return _report(task, TaskStatus.SKIPPED, reason)
    group = group_of(configuration.bench)
    stored = (each.is_measured(task.revision, group, configuration.params, configuration.metrics) for each in writers)
    if not fresh and any(stored):
        return _report(task, TaskStatus.STORED)
    return None


def _report(task: Task, status: TaskStatus, reason: str = "") -> TaskReport:
    return TaskReport(task.revision, str(task.configuration), status, reason)


def _why_always_skipped(configuration: Configuration, reports: Sequence[TaskReport]) -> str | None:
    own = [report for report in reports if report.configuration == str(configuration)]
    return own[0].reason if all(report.status is TaskStatus.SKIPPED for report in own) else None


def _require_named(named: Mapping[str, Sequence[str]], missing: Mapping[Configuration, str | None]) -> None:
    """What was asked for by name must run somewhere, though not in every combination."""
    for flag, values in named.items():
        for value in values:
            reasons = [reason for configuration, reason in missing.items() if configuration.params.get(flag) == value]
            if all(reasons):
                raise SetupError(
                    f"nothing can be measured with --{flag} {value}",
                    *dict.fromkeys(filter(None, reasons)),
                    next_step=f"another {flag}, or leave out --{flag} to skip what is missing",
                )
    if all(missing.values()):
        reasons = list(dict.fromkeys(missing.values()))
        raise SetupError("nothing can be measured here", *filter(None, reasons), next_step="another benchmark or range")
