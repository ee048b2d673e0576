"""Makes the workload that the options name, and refuses options that it would not use."""

from collections.abc import Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.values.counts import pretended
from trainbisect.values.flags import WorkloadKind, flags_of
from trainbisect.values.options import WorkloadOptions, param_words
from trainbisect.values.workload import Workload
from trainbisect.workloads.asv_suite.choice import HeadTree, asv_benchmark
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.spec import load_spec
from trainbisect.workloads.command.command import Command, is_for_the_tool
from trainbisect.workloads.declared.choice import declaration_named, declarations_for, declared_benchmark
from trainbisect.workloads.explicit.metrics_file import MetricsFile
from trainbisect.workloads.guards import paths_from


def workload_for(
    options: WorkloadOptions, metrics: Sequence[str] = (), repo: str | None = None, head_tree: HeadTree | None = None
) -> Workload:
    named = sum(map(bool, (options.bench, options.asv, options.command)))
    if named != 1:
        example = next((each.name for each in declarations_for(repo)), "mlm")
        raise SetupError(
            "there are two things to measure" if named else "there is nothing to measure",
            next_step=f"either --bench {example}, or your own command: -- python train.py",
        )
    if options.asv:
        for flag in _unused_flags(options, WorkloadKind.ASV_SUITE):
            raise SetupError(f"{flag} means nothing to a benchmark of an asv suite", next_step="leave it out")
        return asv_benchmark(options, tuple(metrics), repo, head_tree)
    if not options.bench:
        return _command(options, tuple(metrics))
    if declaration := declaration_named(options.bench, repo):
        return declared_benchmark(declaration, options, tuple(metrics))
    return _benchmark(options.bench, options, tuple(metrics))


def _benchmark(name: str, options: WorkloadOptions, metrics: tuple[str, ...]) -> Benchmark:
    for flag in _unused_flags(options, WorkloadKind.BUILT_IN):
        raise SetupError(
            f"{flag} belongs to a command of your own, not to --bench",
            next_step="leave it out; --max-steps shortens a benchmark",
        )
    data = options.data and options.data.resolve()
    benchmark = Benchmark(load_spec(name), options.params, data, options.max_steps, metrics)
    benchmark.validate()
    return benchmark


def _command(options: WorkloadOptions, metrics: tuple[str, ...]) -> Command:
    params = {name: value for name, value in options.params.items() if not is_for_the_tool(name, options.params)}
    if "gpu" in params:
        raise SetupError("--gpu names the GPU that --device meta pretends", next_step="add --device meta")
    for flag in (*param_words(params), *_unused_flags(options, WorkloadKind.COMMAND)):
        raise SetupError(
            f"{flag} belongs to --bench, and your command would not see it",
            next_step="put your command's own options after the --",
        )
    command = Command(
        options.command,
        Path.cwd(),
        metrics,
        options.stop_after_steps,
        options.allow_output_dir,
        options.allow_trackers,
        patterns=options.pattern,
        metrics_file=MetricsFile(options.metrics_file, Path.cwd()) if options.metrics_file else None,
        needs_gpu=options.params.get("device") == "cuda",
        allow_write=paths_from(Path.cwd(), options.allow_write),
        hold=paths_from(Path.cwd(), options.hold),
    )
    command.validate()
    return command.with_counting(pretended(options.params, metrics))


def _unused_flags(options: WorkloadOptions, kind: WorkloadKind) -> list[str]:
    """Those that were given, and are only for other kinds of workload."""
    others = (flag for flag in flags_of(WorkloadOptions) if flag.only_for and kind not in flag.only_for)
    return [flag.option for flag in others if getattr(options, flag.name)]
