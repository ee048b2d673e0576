"""`run`: measures many commits into asv's results."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from trainbisect.driver import sweep_plan
from trainbisect.driver.assembly import history_for, laboratory_for, open_crew, workload_for
from trainbisect.driver.asv.series import Configuration, environment_names, group_of
from trainbisect.driver.ends import require_usable
from trainbisect.driver.executors import uses_gpu
from trainbisect.driver.laboratory import Laboratory
from trainbisect.driver.observer import Observer
from trainbisect.driver.parallel.crew import Crew, Shift
from trainbisect.driver.sweep_plan import Task, why_missing
from trainbisect.driver.target import Target
from trainbisect.errors import SetupError
from trainbisect.history.versions import parse_version
from trainbisect.measure.machine import this_machine
from trainbisect.store.asv_writer import ResultWriter
from trainbisect.values.measurement import Machine
from trainbisect.values.metric import FailureKind
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import History, Project, Revision
from trainbisect.values.sweep import Fate, SweepRecord, TaskReport


@dataclass(frozen=True)
class Order:
    spans: tuple[tuple[str, ...], ...]  # each is one revision, or the two ends of a range
    target: Target  # the repository and the environment; a configuration fills in the rest
    benches: tuple[str, ...]
    results: Path
    named: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the devices, precisions and models asked for
    steps: int | None = None
    fresh: bool = False  # also measure what is stored


def sweep(order: Order, observer: Observer) -> SweepRecord:
    started = time.monotonic()
    chosen = sweep_plan.configurations(order.benches, order.named)
    _require_named(order.named, {configuration: why_missing(configuration) for configuration in chosen})
    set_aside = []

    def note_set_aside(file: Unreadable) -> None:
        set_aside.append(file)
        observer.say(f"{file.path} is corrupt: {file.reason}")

    @cache
    def writer_for(machine: Machine) -> ResultWriter:
        """Each host has its own series, since hosts differ in speed."""
        return ResultWriter(order.results, machine, *environment_names(order.target), note_set_aside)

    on_gpus = any(uses_gpu(each.device) and not why_missing(each) for each in chosen)
    with closing(history_for(order.target)) as history, open_crew(order.target, on_gpus, observer) as crew:
        machines = dict.fromkeys(worker.machine for worker in crew.workers()) if crew else [this_machine()]
        writers = [writer_for(machine) for machine in machines]
        line = sweep_plan.revisions(history, order.spans, order.steps)
        reports = {task: _without_a_run(task, writers, order.fresh) for task in sweep_plan.tasks(line, chosen)}
        waiting = [task for task, report in reports.items() if report is None]
        observer.say(
            f"{len(line)} commit{'s' * (len(line) > 1)}, {len(waiting)} run{'s' * (len(waiting) != 1)} to make"
        )
        worker = _Worker(order.target, history, (line[0], line[-1]), writer_for, observer)
        reports |= _shared_out(waiting, worker, crew) if crew else {task: worker.perform(task) for task in waiting}
    done = tuple(filter(None, reports.values()))
    _require_named(order.named, {configuration: _why_always_skipped(configuration, done) for configuration in chosen})
    names = ", ".join(dict.fromkeys(machine.name for machine in machines))
    return SweepRecord(order.results, names, done, tuple(set_aside), time.monotonic() - started)


class _Worker:
    """Performs tasks in any order, with a laboratory for each configuration."""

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
        self._laboratories: dict[Configuration, Laboratory] = {}
        self._errors: dict[Configuration, dict[str, str]] = {}  # by revision

    def perform(self, task: Task, shift: Shift | None = None) -> TaskReport:
        revision, configuration = task.revision, task.configuration
        errors = self._errors.setdefault(configuration, {})
        # One end may merely pin what this device cannot have. Where both fail, so would everything between them.
        if all(end.id in errors for end in self._ends):
            return _report(task, Fate.ERROR, errors[self._ends[-1].id])
        try:
            laboratory = self._laboratory(configuration)
            measurement = laboratory.measure_in(shift, revision) if shift else laboratory.measure(revision)
            failure = measurement.failure
            if failure is not None and failure.kind is FailureKind.SETUP and revision in self._ends:
                require_usable(revision, measurement, ())
        except SetupError as error:
            # One benchmark that cannot be set up must not cost a night of the others' results.
            errors[revision.id] = str(error)
            return _report(task, Fate.ERROR, str(error))
        self._writer_for(shift.worker.machine if shift else this_machine()).add(
            revision,
            group_of(configuration.bench),
            configuration.params,
            configuration.metrics,
            measurement,
            laboratory.environment_of(revision),
            _coming_release(laboratory.project_of(revision, shift)),
        )
        if failure is None:
            return _report(task, Fate.MEASURED)
        return _report(task, Fate.FAILED if failure.is_evidence else Fate.SKIPPED, failure.signature)

    def _laboratory(self, configuration: Configuration) -> Laboratory:
        if configuration not in self._laboratories:
            target = configuration.target(self._target)
            laboratory = laboratory_for(target, self._history, workload_for(target), self._observer, fresh=True)
            laboratory.plan(*self._ends)
            self._laboratories[configuration] = laboratory
        return self._laboratories[configuration]


def _coming_release(project: Project) -> str | None:
    version = parse_version(project.version or "")
    return version.base_version if version and version.is_devrelease else None


def _shared_out(tasks: Sequence[Task], worker: _Worker, crew: Crew) -> dict[Task, TaskReport]:
    """Each of the crew takes the next task when it is free."""
    waiting, reports = deque(tasks), {}

    def keep_busy(shift: Shift) -> None:
        while waiting and not shift.worker.lost:
            task = waiting.popleft()
            reports[task] = worker.perform(task, shift)

    crew.at_once([partial(keep_busy, Shift(crew, each)) for each in crew.workers(timed=True)])
    return reports


def _without_a_run(task: Task, writers: Sequence[ResultWriter], fresh: bool) -> TaskReport | None:
    configuration = task.configuration
    if reason := why_missing(configuration):
        return _report(task, Fate.SKIPPED, reason)
    group = group_of(configuration.bench)
    stored = (each.is_measured(task.revision, group, configuration.params, configuration.metrics) for each in writers)
    if not fresh and any(stored):
        return _report(task, Fate.STORED)
    return None


def _report(task: Task, fate: Fate, reason: str = "") -> TaskReport:
    return TaskReport(task.revision, str(task.configuration), fate, reason)


def _why_always_skipped(configuration: Configuration, reports: Sequence[TaskReport]) -> str | None:
    own = [report for report in reports if report.configuration == str(configuration)]
    return own[0].reason if all(report.fate is Fate.SKIPPED for report in own) else None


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
