"""Puts an experiment together from the options."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from trainbisect.config.folders import cache_folder
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.environments.resolved import ResolvedPool
from trainbisect.executors.choice import open_executor
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.replay import Replay
from trainbisect.history.choice import head_tree, open_history, releases_of
from trainbisect.indexes.settings import settings_for
from trainbisect.metadata.requirements import parse_requirement
from trainbisect.runner.protection.isolation import PROTECTIONS, protection
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.workload import Workload
from trainbisect.workloads.choice import workload_for
from trainbisect_probe.isolation.view import PYTHON


@contextmanager
def open_experiment(
    options: Options, budget: Budget, observer: Observer, given: tuple[History, EnvironmentPool] | None = None
) -> Iterator[Experiment]:
    """`given` is for a history that brings its own environments."""
    head = partial(head_tree, offline=options.run.offline)
    workload = workload_for(options.workload, options.verdict.metrics, options.history.repo, head)
    if options.run.has_several_workers:
        workload.refuse_several_workers()
    observer.watching(workload.wanted)
    warn_if_unprotected(workload, observer)
    with closing(given[0] if given else open_history(options)) as history:
        pool = given[1] if given else pool_for(workload, options, observer)
        replay = Replay(history, workload, options)
        with open_executor(options, history, workload.uses_gpu, observer) as executor:
            shortens = not options.run.cold or options.run.shortens_cold_runs
            yield Experiment(history, workload, pool, executor, replay, budget, observer, shortens)


def warn_if_unprotected(workload: Workload, observer: Observer) -> None:
    if protection(cache_folder(), workload.working_folder or Path.cwd()) == PYTHON:
        observer.say(f"this machine has neither mounts nor Landlock, so the protection is {PROTECTIONS[PYTHON]}")


def pool_for(workload: Workload, options: Options, observer: Observer) -> EnvironmentPool:
    python = options.environment.python
    spec, pins = workload.environment, [parse_requirement(line) for line in options.environment.requirements]
    given = {canonicalize_name(pin.name) for pin in pins}
    own = (*workload.pins, *(() if python else workload.resolved_pins))
    pins += [pin for pin in map(parse_requirement, own) if canonicalize_name(pin.name) not in given]
    # A pin can be newer than every revision in the range, and the other dependencies must then be as new.
    public = {pin.name: SpecifierSet(re.sub(r"\+[\w.]+", "", str(pin.specifier))) for pin in pins if pin.specifier}
    published = (releases_of(name, options).first_date(specifier) for name, specifier in public.items())
    spec = replace(
        spec,
        requirements=(*map(str, pins), *spec.requirements),
        not_before=max([spec.not_before, *(first.date() for first in published if first)]),
        python=python or spec.python,
        runs_here=options.run.ray is None,
    )
    return ResolvedPool(spec, cache_folder(), settings_for(options), observer.say)
