"""A sweep from start to end: what is to be measured, its runs, and then its searches."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

from trainbisect.base.digest import digest
from trainbisect.base.formatting import counted
from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.sweep.edits import edited_files, new_series
from trainbisect.commands.sweep.measuring import TaskRunner, shared_out
from trainbisect.commands.sweep.plan import (
    Task,
    configurations,
    require_named,
    revisions_in,
    tasks,
    why_missing,
)
from trainbisect.commands.sweep.searches import with_searches
from trainbisect.commands.sweep.swept import MainLine, SweptSeries
from trainbisect.executors.choice import open_executor
from trainbisect.executors.executor import Executor
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import pool_for
from trainbisect.experiment.replay import Replay
from trainbisect.history.choice import open_history
from trainbisect.store.asv.reader import read_results
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.measurement import Machine
from trainbisect.values.options import UPSTREAM, HistoryOptions, Options, SweepRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.sweep import SweepRecord, TaskReport, TaskStatus
from trainbisect.values.results import ENVIRONMENT_NAME, PYTHON, BenchmarkGroup, ResultSet, Unreadable
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Configuration, Workload
from trainbisect.workloads.families import BenchmarkFamily, family_named


def sweep(request: SweepRequest, observer: Observer) -> SweepRecord:
    started, set_aside = time.monotonic(), []
    source = with_default_repository(request.options, request.benches).history
    repo, source = source.repo, HistoryOptions(UPSTREAM) if source == HistoryOptions() else source
    request = replace(request, options=replace(request.options, history=source))
    # The results tell what is measured already. No run is ever taken from the journal.
    options = replace(request.options, run=replace(request.options.run, fresh=True))
    families = {each.name: each for each in (family_named(bench, repo, request.params) for bench in request.benches)}
    chosen = configurations(families, request.params)
    workloads = _runnable(chosen, families, request)

    def note_set_aside(file: Unreadable) -> None:
        set_aside.append(file)
        observer.say(f"{file.path} is corrupt: {file.reason}")

    @cache
    def writer_for(machine: Machine) -> ResultWriter:
        """Each host has its own series, since hosts differ in speed."""
        return ResultWriter(request.results, machine, *_asv_names(options), note_set_aside)

    needs = {each.uses_gpu for each in workloads.values()}
    on_gpus = True if True in needs else None if None in needs else False
    with closing(open_history(options)) as history, open_executor(options, history, on_gpus, observer) as executor:
        machines = {worker.machine: worker.id.host for worker in executor.workers()}
        hosts = {writer_for(machine): host for machine, host in machines.items()}
        for writer in hosts:
            writer.require_asv_indexes()
        revisions = revisions_in(history, request.spans, request.steps)
        groups = {each: families[each.bench].group() for each in workloads}
        earlier = _stored_series(request, groups, hosts, history, revisions) if request.find else None
        # Failing at every commit is seldom the code's doing, and may have been mended since.
        again = chosen if request.options.run.fresh else earlier.never_ran() if earlier else ()
        reports = {
            task: _without_a_run(task, families[task.configuration.bench], () if task.configuration in again else hosts)
            for task in tasks(revisions, chosen)
        }
        waiting = [task for task, report in reports.items() if report is None]
        observer.say(f"{counted(len(revisions), revisions[0].noun)}, {counted(len(waiting), 'run')} to make")
        runner = TaskRunner((revisions[0], revisions[-1]), families, writer_for)
        for each in dict.fromkeys(task.configuration for task in waiting):
            runner.prepare(each, partial(_experiment, workloads[each], options, history, executor, observer))
        reports |= shared_out(waiting, runner, executor)
        fixed_files = edited_files(history, revisions, waiting, families) if earlier else ()
    done = tuple(filter(None, reports.values()))
    require_named(request.params, {each: _why_always_skipped(each, done) for each in chosen}, after_runs=True)
    names = ", ".join(dict.fromkeys(machine.name for machine in machines))
    record = SweepRecord(request.results, names, done, tuple(set_aside), time.monotonic() - started)
    if earlier is None:
        return record
    groups = {each: group for each, group in groups.items() if not _why_always_skipped(each, done)}
    swept = replace(earlier, results=read_results(request.results), groups=groups)
    record = replace(record, new_series=new_series(earlier, swept), fixed_files=fixed_files)
    return replace(with_searches(record, request, swept, observer), seconds=time.monotonic() - started)


def _runnable(
    chosen: Sequence[Configuration], families: Mapping[str, BenchmarkFamily], request: SweepRequest
) -> dict[Configuration, Workload]:
    missing = {each: why_missing(families[each.bench], each) for each in chosen}
    require_named(request.params, missing)
    workloads = {each: families[each.bench].workload(each) for each in chosen if not missing[each]}
    for workload in workloads.values() if request.options.run.has_several_workers else ():
        workload.refuse_several_workers()
    return workloads


def _stored_series(
    request: SweepRequest,
    groups: Mapping[Configuration, BenchmarkGroup],
    hosts: Mapping[ResultWriter, str],
    history: History,
    revisions: Sequence[Revision],
) -> SweptSeries:
    return SweptSeries(
        request.results,
        read_results(request.results) if request.results.exists() else ResultSet((), {}),
        groups,
        {writer.machine.name: writer.machine for writer in hosts},
        {writer.machine.name: host for writer, host in hosts.items()},
        _asv_names(request.options)[0],
        MainLine.through(history, revisions, request.spans),
    )


def _experiment(
    workload: Workload, options: Options, history: History, executor: Executor, observer: Observer
) -> Experiment:
    pool = pool_for(workload, options, observer)
    replay = Replay(history, workload, options)
    return Experiment(history, workload, pool, executor, replay, Budget(), observer)


def _asv_names(options: Options) -> tuple[str, str]:
    """asv's environment name and Python. Pins get their own of both, since asv's site tells series by the latter."""
    given = options.environment
    name = f"{ENVIRONMENT_NAME}-releases" if options.history.package else ENVIRONMENT_NAME
    if not given.requirements and given.python is None:
        return name, PYTHON
    # A digest, because either option may hold a path or a private address, and results are published.
    pins = digest(given.python, sorted(set(given.requirements)))[:8]
    return f"{name}-{pins}", f"{PYTHON}-{pins}"


def _without_a_run(task: Task, family: BenchmarkFamily, writers: Iterable[ResultWriter]) -> TaskReport | None:
    configuration = task.configuration
    if reason := why_missing(family, configuration):
        return task.report(TaskStatus.SKIPPED, reason)
    group, metrics = family.group(), family.tracked(configuration)
    stored = (each.is_measured(task.revision, group, configuration.params, metrics) for each in writers)
    if any(stored):
        return task.report(TaskStatus.STORED)
    return None


def _why_always_skipped(configuration: Configuration, reports: Sequence[TaskReport]) -> str | None:
    own = [report for report in reports if report.configuration == configuration]
    return own[0].reason if all(report.status is TaskStatus.SKIPPED for report in own) else None
