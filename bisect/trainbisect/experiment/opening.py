"""Builds the history, the workload and the experiment that a target names."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import date
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.commands.upgrade.mixed_runs import MixedCommand, MixPool, Upgrade
from trainbisect.config.folders import cache_folder, journal_folder
from trainbisect.config.machine import this_machine
from trainbisect.environments.pool import EnvironmentPool, EnvironmentSpec
from trainbisect.environments.requirements import Requirements, parse_requirement
from trainbisect.executors.choice import crew_for, runner_for, uses_gpu
from trainbisect.executors.executor import Executor
from trainbisect.experiment.benchmarks import benchmark_for, benchmark_recipe
from trainbisect.experiment.command_laboratory import CommandLaboratory, with_unused_seed
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.replay import Replay
from trainbisect.history.git.commits import GitHistory
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.runner.variables import variables_fingerprint
from trainbisect.store.journal import Journal
from trainbisect.values.options import DEFAULT_PACKAGE, Target
from trainbisect.values.progress import Observer
from trainbisect.values.revision import History
from trainbisect.values.workload import Workload
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.command.command import Command

_BENCHMARK_FLAGS = ("device", "precision", "size", "model", "data", "max_steps", "runtime")
_COMMAND_FLAGS = ("stop_after_steps", "allow_output_dir", "allow_trackers")


@contextmanager
def open_experiment(
    target: Target, metrics: Sequence[str], observer: Observer, fresh: bool = False
) -> Iterator[Experiment]:
    workload = workload_for(target, metrics)
    with closing(history_for(target)) as history:
        experiment = experiment_for(target, history, workload, observer, fresh)
        on_gpus = uses_gpu(workload.device) if isinstance(workload, Benchmark) else None
        with open_crew(target, on_gpus, observer) as experiment.executor:
            yield experiment


def open_crew(target: Target, on_gpus: bool | None, observer: Observer) -> AbstractContextManager[Executor | None]:
    return crew_for(target, on_gpus, lambda: history_for(target), index_url(target), observer)


def experiment_for(target: Target, history: History, workload: Workload, observer: Observer, fresh: bool) -> Experiment:
    if isinstance(history, Upgrade):
        pool: EnvironmentPool = MixPool(history)
    else:
        pool = EnvironmentPool(_recipe(target, workload), cache_folder(), index_url(target), observer.say)
    key = digest(history.name, workload.fingerprint, this_machine(), variables_fingerprint())
    journal = Journal(journal_folder(), key)
    memory, runner = Replay(journal, target.timeout, fresh), runner_for(target, observer)
    if isinstance(workload, Command):
        return CommandLaboratory(history, with_unused_seed(workload, journal), pool, runner, memory, observer)
    return Experiment(history, workload, pool, runner, memory, observer)


def history_for(target: Target) -> History:
    if target.good_env and target.bad_env:
        return Upgrade(target.good_env, target.bad_env)
    if target.repo is None:
        return releases_of(target.package or DEFAULT_PACKAGE, target)
    if target.package is not None:
        raise SetupError(
            "--repo and --package name two different histories",
            next_step="keep --repo for commits, or --package for PyPI releases",
        )
    return GitHistory(target.repo, cache_folder())


def workload_for(target: Target, metrics: Sequence[str] = ()) -> Workload:
    if bool(target.bench) == bool(target.command):
        raise SetupError(
            "there are two things to measure" if target.bench else "there is nothing to measure",
            next_step="either --bench mlm, or your own command: -- python train.py",
        )
    if target.bench is None:
        for flag in _BENCHMARK_FLAGS:
            if getattr(target, flag) is not None:
                raise SetupError(
                    f"--{flag.replace('_', '-')} belongs to --bench, and your command would not see it",
                    next_step="put your command's own options after the --",
                )
        options = {flag: getattr(target, flag) for flag in _COMMAND_FLAGS}
        command = (MixedCommand if target.good_env else Command)(target.command, Path.cwd(), tuple(metrics), **options)
        command.validate()
        return command
    for flag in _COMMAND_FLAGS:
        if getattr(target, flag):
            raise SetupError(
                f"--{flag.replace('_', '-')} belongs to a command of your own, not to --bench",
                next_step="leave it out; --max-steps shortens a benchmark",
            )
    benchmark = benchmark_for(target, metrics)
    benchmark.validate()
    return benchmark


def _recipe(target: Target, workload: Workload) -> EnvironmentSpec:
    python = target.python or _interpreter_in(target.command)
    added = [parse_requirement(line) for line in target.requirements]
    # A pin can be newer than every revision in the range, and the other dependencies must then be as new.
    days = [date.min]
    for requirement in added:
        if requirement.specifier and (first := releases_of(requirement.name, target).first_date(requirement.specifier)):
            days.append(first.date())
    requirements = tuple(map(str, added))
    recipe = EnvironmentSpec(Requirements(requirements), not_before=max(days), python=python)
    return benchmark_recipe(workload, recipe) if isinstance(workload, Benchmark) else recipe


def _interpreter_in(command: Sequence[str]) -> str | None:
    """A command that starts with the path of a Python has chosen its environment."""
    return command[0] if command and re.fullmatch(r".*/python[\d.]*", command[0]) and "{" not in command[0] else None


def releases_of(package: str, target: Target) -> ReleaseHistory:
    return ReleaseHistory(package, cache_folder(), index_url(target) or "https://pypi.org/simple")


def index_url(target: Target) -> str | None:
    settings = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    return target.index_url or next(filter(None, settings), None)
