"""`run`: measures many commits into asv's results."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from trainbisect.driver import sweep_plan
from trainbisect.driver.assembly import history_for, laboratory_for, workload_for
from trainbisect.driver.asv_series import ENVIRONMENT_NAME, PYTHON, Configuration, group_of
from trainbisect.driver.ends import require_usable
from trainbisect.driver.laboratory import Laboratory
from trainbisect.driver.observer import Observer
from trainbisect.driver.sweep_plan import Task, why_missing
from trainbisect.driver.target import Target
from trainbisect.errors import SetupError
from trainbisect.history.versions import parse_version
from trainbisect.measure.machine import this_machine
from trainbisect.store.asv_writer import ResultWriter
from trainbisect.values.metric import FailureKind
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import History, Revision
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

    writer = ResultWriter(order.results, this_machine(), ENVIRONMENT_NAME, PYTHON, note_set_aside)
    with closing(history_for(order.target)) as history:
        line = sweep_plan.revisions(history, order.spans, order.steps)
        reports = {task: _without_a_run(task, writer, order.fresh) for task in sweep_plan.tasks(line, chosen)}
        waiting = [task for task, report in reports.items() if report is None]
        observer.say(
            f"{len(line)} commit{'s' * (len(line) > 1)}, {len(waiting)} run{'s' * (len(waiting) != 1)} to make"
        )
        worker = _Worker(order.target, history, (line[0], line[-1]), writer, observer)
        for task in waiting:
            reports[task] = worker.perform(task)
    done = tuple(filter(None, reports.values()))
    _require_named(order.named, {configuration: _why_always_skipped(configuration, done) for configuration in chosen})
    return SweepRecord(order.results, this_machine().name, done, tuple(set_aside), time.monotonic() - started)


class _Worker:
    """Performs tasks one at a time, in any order, with a laboratory for each configuration."""

    def __init__(
        self, target: Target, history: History, ends: Sequence[Revision], writer: ResultWriter, observer: Observer
    ) -> None:
        self._target = target
        self._history = history
        self._ends = ends
        self._writer = writer
        self._observer = observer
        self._laboratories: dict[Configuration, Laboratory] = {}
        self._errors: dict[Configuration, dict[str, str]] = {}  # by revision

    def perform(self, task: Task) -> TaskReport:
        revision, configuration = task.revision, task.configuration
        errors = self._errors.setdefault(configuration, {})
        # One end may merely pin what this device cannot have. Where both fail, so would everything between them.
        if all(end.id in errors for end in self._ends):
            return _report(task, Fate.ERROR, errors[self._ends[-1].id])
        try:
            laboratory = self._laboratory(configuration)
            measurement = laboratory.measure(revision)
            failure = measurement.failure
            if failure is not None and failure.kind is FailureKind.SETUP and revision in self._ends:
                require_usable(revision, measurement, ())
        except SetupError as error:
            # One benchmark that cannot be set up must not cost a night of the others' results.
            errors[revision.id] = str(error)
            return _report(task, Fate.ERROR, str(error))
        self._writer.add(
            revision,
            group_of(configuration.bench),
            configuration.params,
            configuration.metrics,
            measurement,
            laboratory.environment_of(revision),
            self._coming_release(revision),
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

    def _coming_release(self, revision: Revision) -> str | None:
        version = parse_version(self._history.source(revision).project.version or "")
        return version.base_version if version and version.is_devrelease else None


def _without_a_run(task: Task, writer: ResultWriter, fresh: bool) -> TaskReport | None:
    configuration = task.configuration
    if reason := why_missing(configuration):
        return _report(task, Fate.SKIPPED, reason)
    group = group_of(configuration.bench)
    if not fresh and writer.is_measured(task.revision, group, configuration.params, configuration.metrics):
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
