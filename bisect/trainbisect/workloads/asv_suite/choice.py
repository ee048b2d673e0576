"""Finds the benchmark that --asv names."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import without_credentials
from trainbisect.config.folders import cache_folder
from trainbisect.config.project.file import repository_holding
from trainbisect.values.measurement import ALWAYS_MEASURED, PEAK_GPU_MEMORY
from trainbisect.values.options import WorkloadOptions
from trainbisect.workloads.asv_suite.benchmark import SuiteBenchmark, metric_name
from trainbisect.workloads.asv_suite.config import read_config
from trainbisect.workloads.asv_suite.location import config_in
from trainbisect.workloads.asv_suite.names import index_of
from trainbisect.workloads.asv_suite.snapshot import take_snapshot
from trainbisect.workloads.guards import paths_from

# Puts the newest commit of a repository on disk, for as long as it is needed.
HeadTree = Callable[[str], AbstractContextManager[Path]]


def asv_benchmark(
    options: WorkloadOptions, metrics: tuple[str, ...], repo: str | None, head_tree: HeadTree | None = None
) -> SuiteBenchmark:
    """The suite is that of the clone's working tree, as in asv. Failing that, of its HEAD, or of the current folder."""
    if repo and os.path.isdir(folder := os.path.expanduser(repo)):
        clone = Path(folder).resolve()
        if found := _benchmark_in(repository_holding(clone) or clone, options, metrics):
            return found
    if repo and head_tree:
        with head_tree(repo) as tree:
            if found := _benchmark_in(tree, options, metrics):
                return found
    here = Path.cwd()
    if found := _benchmark_in(repository_holding(here) or here, options, metrics):
        return found
    raise SetupError(
        "there is no asv.conf.json in " + (f"{without_credentials(repo)}, nor in " if repo else "") + "this folder",
        next_step="run this from the folder that holds it; or give a command of your own: -- python bench.py",
    )


def _benchmark_in(tree: Path, options: WorkloadOptions, metrics: tuple[str, ...]) -> SuiteBenchmark | None:
    path = config_in(tree)
    if path is None:
        return None
    shown = str(path.relative_to(tree))
    try:
        config = read_config(path, shown)
        if not config.benchmarks.is_dir():
            raise SetupError(
                f"{shown} looks for benchmarks in {os.path.relpath(config.benchmarks, tree)}, which is no folder",
                next_step='correct its "benchmark_dir"',
            )
        index = index_of(config.benchmarks)
        name = index.find((options.asv or "").strip())
        _refuse_other_metrics(metrics, name.full, metric_name(name))
        snapshot = take_snapshot(config, tree, cache_folder())
    except OSError as error:
        raise SetupError(
            f"the asv suite cannot be copied: {error}", next_step="check the files' permissions, and the disk's room"
        ) from None
    nearest = () if name in index.benchmarks else tuple(index.nearest(name.full))
    wanted = metrics or (metric_name(name),)
    return SuiteBenchmark(
        name,
        config,
        snapshot,
        Path.cwd(),
        wanted,
        options.params,
        nearest,
        options.allow_trackers,
        paths_from(Path.cwd(), options.allow_write),
    )


def _refuse_other_metrics(metrics: tuple[str, ...], benchmark: str, own: str) -> None:
    for metric in metrics:
        if metric not in (own, *ALWAYS_MEASURED, PEAK_GPU_MEMORY):
            raise SetupError(
                f"{benchmark} has no metric named {metric!r}", next_step=f"--metric {own}, or leave it out"
            )
