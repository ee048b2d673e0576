"""`metrics`: what does one run give, and where does each value come from?"""

import os
import shutil
import sys
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import nearest_name
from trainbisect.commands.default_repository import with_default_repository
from trainbisect.config.folders import cache_folder
from trainbisect.environments.installation import EnvironmentChoice, users_own
from trainbisect.experiment.ends import require_usable
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import open_experiment, warn_if_unprotected
from trainbisect.experiment.selector import Side
from trainbisect.experiment.working_files import unused_edits
from trainbisect.runner.counting import with_wanted_counts
from trainbisect.runner.runner import Runner
from trainbisect.values.budget import Budget
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import PEAK_GPU_MEMORY, PEAK_MEMORY, WALL_SECONDS, Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.listing import ListedMetric, MetricListing
from trainbisect.values.revision import Project, Revision, Source
from trainbisect.values.workload import Workload
from trainbisect.workloads.choice import workload_for

_OF_THE_PROCESS = {  # the unit and the origin
    WALL_SECONDS: ("s", "the command, from its start to its end"),
    PEAK_MEMORY: ("bytes", "the command's processes"),
    PEAK_GPU_MEMORY: ("bytes", "the command's processes"),
}
_NOTHING_READ = "No metric was read from the output. Say where the numbers are with --pattern or --metrics-file."


def list_metrics(name: str | None, options: Options, observer: Observer) -> MetricListing:
    """With no revision and no source, a user's command runs as it is, in their own environment."""
    options.run.require_one_worker("metrics")
    if not (name or options.history.repo or options.history.package or options.workload.bench or options.workload.asv):
        workload = workload_for(options.workload, options.verdict.metrics)
        return _listing(workload, None, _run_as_it_is(workload, options, observer), options)
    options = with_default_repository(options)
    with open_experiment(options, Budget(), observer) as experiment:
        revision = experiment.history.resolve(name or ("HEAD" if options.history.repo else "latest"))
        experiment.plan(revision)
        observer.say(f"running it once, at {revision.label}")
        candidates = experiment.selector.candidates(revision, experiment.source_of)
        _, run = experiment.selector.first_to_work(candidates, partial(_run_at, experiment, revision))
    require_usable(revision, run)
    if run.failure is not None:
        raise _failed(run.failure)
    run = replace(run, notes=(*run.notes, *([unused_edits(run.uncommitted)] if run.uncommitted else [])))
    return _listing(experiment.workload, revision, run, options)


def _run_at(experiment: Experiment, revision: Revision, choice: EnvironmentChoice) -> Measurement:
    def run(workload: Workload) -> Measurement:
        return experiment.observe(Side(revision, choice), {}, workload)[0]

    return with_wanted_counts(run(experiment.workload), experiment.workload, run)


def _run_as_it_is(workload: Workload, options: Options, observer: Observer) -> Measurement:
    if options.environment.requirements or any("{source}" in word for word in options.workload.command):
        what = "--with" if options.environment.requirements else "{source}"
        raise SetupError(f"{what} needs a revision to run at", next_step="add --repo PATH or --package NAME")
    on_the_path = shutil.which("python") or shutil.which("python3") or sys.executable
    own = users_own(options.environment.python or workload.environment.python or on_the_path)
    observer.say(f"running it once, as it is, with {own.python}")
    warn_if_unprotected(workload, observer)
    nothing = Source(Path(os.devnull), (), (), Project(None))
    runtime = Runtime(own.python, own.environment, nothing, read_only=True, has_revision=False)
    here = Revision("here", datetime.now(timezone.utc), is_commit=False, title="this run")
    runner = Runner(cache_folder(), Path.cwd(), options.run.timeout, offline=options.run.offline)
    start = partial(replace(runner, on_progress=observer.training).run, revision=here, runtime=runtime, watchers={})
    run = with_wanted_counts(start(workload)[0], workload, lambda counting: start(counting)[0])
    if run.failure is not None:
        raise _failed(run.failure)
    return run


def _failed(failure: Failure) -> SetupError:
    if failure.kind is FailureKind.UNAVAILABLE:
        return SetupError(failure.message, *failure.details, next_step=failure.next_step or "another revision")
    timed_out = failure.kind is FailureKind.TIMEOUT
    advice = "raise --timeout, or add --stop-after-steps" if timed_out else "make the command run; the error is above"
    return SetupError(f"the run failed: {failure.text}", *failure.details, next_step=advice)


def _listing(workload: Workload, revision: Revision | None, run: Measurement, options: Options) -> MetricListing:
    def listed(name: str) -> ListedMetric:
        unit, origin = _OF_THE_PROCESS.get(name, ("", "" if run.from_script else "the benchmark"))
        seen = run.metrics[name]
        metric = workload.metric(name, seen.unit or unit)
        metric = options.verdict.directed(metric) if name in (workload.wanted or run.metrics) else metric
        return ListedMetric(metric, seen.value, seen.origin or origin, seen.by_name_only)

    names = sorted(run.metrics, key=lambda name: (run.metrics[name].by_name_only, name in _OF_THE_PROCESS))
    missing = {
        name: f"the run gave no such metric; the nearest is {nearest_name(name, names)}"
        for name in workload.wanted
        if name not in run.metrics
    }
    notes = (*run.notes, _NOTHING_READ) if run.from_script and not run.printed else run.notes
    return MetricListing(
        workload.description, revision, tuple(map(listed, names)), missing | dict(run.unread), run.seconds, notes
    )
