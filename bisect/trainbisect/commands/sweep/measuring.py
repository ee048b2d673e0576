"""Measures each task of a sweep on the next free worker, and stores its result."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from trainbisect.base.errors import SetupError
from trainbisect.commands.sweep.plan import Task
from trainbisect.commands.sweep.reference import References
from trainbisect.executors.executor import Executor
from trainbisect.executors.worker import Worker
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.metadata.versions import parse_version
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.measurement import Machine
from trainbisect.values.metric import FailureKind
from trainbisect.values.records.sweep import TaskReport, TaskStatus
from trainbisect.values.revision import Project, Revision
from trainbisect.values.workload import Configuration
from trainbisect.workloads.families import BenchmarkFamily


@dataclass
class TaskRunner:
    """A configuration that cannot be set up is reported, and must not cost a night of the others' results."""

    ends: tuple[Revision, Revision]
    families: Mapping[str, BenchmarkFamily]
    writer_for: Callable[[Machine], ResultWriter]
    references: dict[Configuration, References] = field(default_factory=dict)
    errors: dict[Task, str] = field(default_factory=dict)

    def prepare(self, configuration: Configuration, make: Callable[[], Experiment]) -> None:
        def at(revision: Revision) -> Experiment:
            (experiment := make()).plan(revision, revision)
            return experiment

        try:
            self.references[configuration] = References(make(), at)
            self.references[configuration].experiment.plan(*self.ends)
        except SetupError as error:
            self.errors |= {Task(end, configuration): str(error) for end in self.ends}

    def run(self, task: Task, worker: Worker) -> TaskReport:
        revision, configuration = task.revision, task.configuration
        # One end may merely pin what this device cannot have. Where both fail, so would everything between them.
        if all(Task(end, configuration) in self.errors for end in self.ends):
            return task.report(TaskStatus.ERROR, self.errors[Task(self.ends[1], configuration)])
        references, family = self.references[configuration], self.families[configuration.bench]
        experiment, writer = references.experiment, self.writer_for(worker.machine)
        try:
            measurement = experiment.measure_on_worker(RunRequest(worker, revision))
            failure = measurement.failure
            if failure is not None and failure.kind is FailureKind.SETUP and revision in self.ends:
                require_usable(revision, measurement)
            if failure is None and revision == self.ends[1]:  # an older revision may lack a metric that came later
                require_usable(revision, measurement, experiment.workload)
            metrics = family.tracked(configuration, measurement)
            speeds = [each for each in metrics if each.name in measurement.paced]
            stored = partial(writer.speeds, family.group(), configuration.params, speeds)
            names = [each.name for each in speeds]
            measurement, beside = references.levelled(revision, measurement, worker, stored, names)
        except SetupError as error:
            self.errors[task] = str(error)
            return task.report(TaskStatus.ERROR, str(error))
        writer.add(
            revision,
            family.group(),
            configuration.params,
            metrics,
            measurement,
            experiment.selector.environment_of(revision),
            _coming_release(experiment.selector.projects.get(revision.id, Project(None))),
            beside,
        )
        if failure is None:
            return task.report(TaskStatus.MEASURED)
        return task.report(TaskStatus.FAILED if failure.is_evidence else TaskStatus.SKIPPED, failure.signature, failure)


def shared_out(tasks: Sequence[Task], runner: TaskRunner, executor: Executor) -> dict[Task, TaskReport]:
    waiting, reports = deque(tasks), {}

    def keep_busy(worker: Worker) -> None:
        while waiting and not worker.lost:
            task = waiting.popleft()
            reports[task] = runner.run(task, worker)

    executor.at_once([partial(keep_busy, worker) for worker in executor.workers(timed=True)])
    return reports


def _coming_release(project: Project) -> str | None:
    version = parse_version(project.version or "")
    return version.base_version if version and version.is_devrelease else None
