"""`init`: run a command once, and declare it as a benchmark with the metrics that it gave."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import command_text
from trainbisect.base.spelling import nearest_name
from trainbisect.commands.gate.metrics import default_tolerance
from trainbisect.commands.metrics import list_metrics
from trainbisect.config.project.declarations import read_declarations
from trainbisect.config.project.file import FILE_NAME, find_file, repository_holding, shown
from trainbisect.config.project.writer import with_benchmark
from trainbisect.values.measurement import ALWAYS_MEASURED, MEAN_LOSS
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.options import HistoryOptions, Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.listing import MetricListing, NewBenchmark
from trainbisect.values.results import BenchmarkGroup
from trainbisect.workloads.command.step_metrics import HOOKS

_MOST_METRICS = 12  # of each kind; a first file is there to be read and edited


def init(name: str | None, options: Options, observer: Observer) -> NewBenchmark:
    """It runs at HEAD, where there is one, so that the environment is the one that a gate will have."""
    if not options.workload.command:
        raise SetupError("there is no command to declare", next_step="trainbisect init -- python train.py")
    name = name or _name_of(options.workload.command)
    path = _file_to_extend(name)
    _refuse_secrets(options)
    with_benchmark(path, name, options)  # any mistake shows before the run
    repository = repository_holding(path.parent)
    history = HistoryOptions(os.path.relpath(repository) if repository else None)
    asked = replace(options.verdict, metrics=options.verdict.metrics or (MEAN_LOSS,))
    listing = list_metrics(None, replace(options, history=history, verdict=asked), observer)
    if not options.verdict.metrics:
        listing = replace(listing, unread={name: why for name, why in listing.unread.items() if name != MEAN_LOSS})
    judged, others = _metrics(listing, options.verdict.metrics)
    write_file(path.resolve(), with_benchmark(path, name, options, judged, others))
    return NewBenchmark(name, shown(path), tuple(each.name for each in judged), listing)


def _name_of(command: Sequence[str]) -> str:
    script = next((Path(word).stem for word in command if word.endswith((".py", ".sh"))), "")
    return re.sub(r"^[^A-Za-z]+", "", re.sub(r"[^A-Za-z0-9_-]+", "_", script))[:64] or "train"


def _file_to_extend(name: str) -> Path:
    path = find_file(Path.cwd())
    if path is None:
        return Path.cwd() / FILE_NAME
    if path.parent != Path.cwd():
        raise SetupError(
            f"{shown(path)} declares this project's benchmarks, and they run in its folder",
            next_step=f"cd {shlex.quote(shown(path.parent))}, and give the command as it runs there",
        )
    if any(BenchmarkGroup.name_for(each.name) == BenchmarkGroup.name_for(name) for each in read_declarations(path)):
        raise SetupError(f"{shown(path)} has a benchmark named {name} already", next_step="--name ANOTHER")
    return path


def _refuse_secrets(options: Options) -> None:
    for words in (options.workload.command, options.environment.requirements):
        if shlex.split(command_text(words)) != list(words):
            raise SetupError(
                f"this holds a secret, and {FILE_NAME} is made to be committed",
                command_text(words),
                next_step="have it read from a variable",
            )


def _metrics(listing: MetricListing, named: Sequence[str]) -> tuple[list[Metric], list[Metric]]:
    """Those that a gate should judge, and those that the file only suggests."""
    given = {each.metric.name: each for each in listing.listed}
    for name in (each for each in named if each not in given):
        advice = f"--metric {nearest_name(name, list(given))}"
        raise SetupError(f"{name} was not read: {listing.unread[name]}", next_step=advice)
    usual = [name for name, each in given.items() if not each.by_name_only]
    for name in (each for each in named if given[each].metric.direction is Direction.UNKNOWN):
        advice = "--higher-is-better or --lower-is-better"
        raise SetupError(f"nothing tells which way {name} is better", next_step=advice)
    directed = [name for name in usual if given[name].metric.direction is not Direction.UNKNOWN]
    # What a script prints last is often one step's time, or a figure that is 0 on a short run.
    watched = [name for name in directed if given[name].origin in HOOKS]
    if watched and MEAN_LOSS in given:
        directed = [*watched, MEAN_LOSS]
    else:
        is_timed = any(given[name].metric.noisy for name in watched)
        usual = [name for name in usual if name != MEAN_LOSS or name in named]
        directed = [
            name
            for name in directed
            if name in watched or (name in usual and not (is_timed and given[name].metric.noisy))
        ]
    # A process's time and memory are mostly those of its imports, so they count only where there is nothing else.
    judged = named or ([name for name in directed if name not in ALWAYS_MEASURED] or directed)[:_MOST_METRICS]
    others = [name for name in usual if name not in judged][:_MOST_METRICS]
    metrics = {name: replace(each.metric, tolerance=default_tolerance(each.metric)) for name, each in given.items()}
    return [metrics[name] for name in dict.fromkeys(judged)], [metrics[name] for name in others]
