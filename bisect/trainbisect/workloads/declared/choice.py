"""Makes the workload of a declared benchmark. What the flags say overrides the file."""

import os
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.base.spelling import nearest_name
from trainbisect.config.project.declarations import Declaration, read_declarations
from trainbisect.config.project.file import find_file, shown
from trainbisect.values.counts import META, pretended
from trainbisect.values.options import WorkloadOptions
from trainbisect.values.results import BenchmarkGroup
from trainbisect.workloads.benchmarks.spec import benchmark_names
from trainbisect.workloads.command.command import is_for_the_tool
from trainbisect.workloads.declared.benchmark import DeclaredBenchmark, command_with
from trainbisect.workloads.explicit.metrics_file import MetricsFile
from trainbisect.workloads.guards import paths_from
from trainbisect_probe.meta.gpus import NO_GPU


def declarations_for(repo: str | None) -> list[Declaration]:
    """Those of the project that holds the current folder, or else of the clone that --repo names."""
    clone = [Path(os.path.abspath(repo))] if repo and os.path.isdir(repo) else []
    file = next(filter(None, map(find_file, [Path.cwd(), *clone])), None)
    return read_declarations(file) if file else []


def declaration_named(name: str, repo: str | None) -> Declaration | None:
    """None for a built-in benchmark."""
    declared = declarations_for(repo)
    for each in declared:
        if BenchmarkGroup.name_for(each.name) == BenchmarkGroup.name_for(name):
            return each
    if name in benchmark_names():
        return None
    own = [each.name for each in declared]
    advice = "one of those; or declare yours with `trainbisect init -- COMMAND`, or give your own command after --"
    raise SetupError(
        f"there is no benchmark named {name!r}",
        f"{shown(declared[0].file)} has: {listed(own)}" if own else "no trainbisect.toml here or above declares any",
        f"the built-in benchmarks are: {', '.join(benchmark_names())}",
        next_step=f"--bench {nearest_name(name, [*own, *benchmark_names()])}" if own else advice,
    )


def declared_benchmark(declaration: Declaration, flags: WorkloadOptions, metrics: tuple[str, ...]) -> DeclaredBenchmark:
    counting = None if META in declaration.params.get("device", ()) else pretended(flags.params, metrics)
    if counting:  # a script with a parameter for its device must believe that it is on the GPU
        device = "cpu" if counting.gpu == NO_GPU else "cuda"
        given = {name: value for name, value in flags.params.items() if name not in counting.params}
        flags = replace(flags, params=given | ({"device": device} if "device" in declaration.params else {}))
    _refuse_unknown(declaration, flags)
    params = {name: flags.params.get(name, values[0]) for name, values in declaration.params.items()}
    file, folder = declaration.options, declaration.file.parent
    metrics_file = flags.metrics_file or file.metrics_file
    benchmark = DeclaredBenchmark(
        command_with(declaration, params),
        folder,
        metrics or (() if counting else tuple(declaration.metrics)),
        flags.stop_after_steps or file.stop_after_steps,
        flags.allow_output_dir or file.allow_output_dir,
        flags.allow_trackers or file.allow_trackers,
        patterns=flags.pattern or file.pattern,
        metrics_file=MetricsFile(metrics_file, Path.cwd() if flags.metrics_file else folder) if metrics_file else None,
        needs_gpu={**flags.params, **params}.get("device") == "cuda",
        allow_write=(*paths_from(Path.cwd(), flags.allow_write), *paths_from(folder, file.allow_write)),
        hold=(*paths_from(Path.cwd(), flags.hold), *paths_from(folder, file.hold)),
        declaration=declaration,
        params=params,
        defaulted=tuple(name for name, values in declaration.params.items() if values[1:] and name not in flags.params),
    )
    try:
        benchmark.validate()
    except SetupError as error:
        cause = f"{shown(declaration.file)}: {declaration.place}: {error.cause}"
        raise SetupError(cause, *error.details, next_step=error.next_step) from None
    return benchmark.with_counting(counting)


def _refuse_unknown(declaration: Declaration, flags: WorkloadOptions) -> None:
    bench, known = declaration.name, declaration.params
    if flags.data or flags.max_steps:
        flag = "--data" if flags.data else "--max-steps"
        raise SetupError(f"{bench} takes no {flag}", next_step="leave it out; --stop-after-steps shortens a run")
    for name, value in flags.params.items():
        if name not in known and is_for_the_tool(name, flags.params):
            continue
        if name not in known:
            advice = f"--param {nearest_name(name, list(known))}=VALUE" if known else "leave it out"
            raise SetupError(f"{bench} has no parameter {name!r}", next_step=advice)
        if value not in known[name]:
            advice = (
                f"one of {listed(known[name])}, or add it to {declaration.place}.params in {shown(declaration.file)}"
            )
            raise SetupError(f"{bench} has no {name} {value!r}", next_step=advice)
