"""How the benchmarks are named in asv's results. Stock asv and `trainbisect run` both take it from here."""

from collections.abc import Sequence

from trainbisect.values.measurement import PEAK_MEMORY
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.results import BenchmarkGroup
from trainbisect.values.workload import Configuration
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.spec import benchmark_names, load_spec
from trainbisect.workloads.benchmarks.versions import version_of

# The other parameters keep their defaults in stored results.
_SERIES_PARAMS = ("device", "precision", "model")
HOST_MEMORY = Metric(PEAK_MEMORY, Direction.LOWER_IS_BETTER, "bytes", noisy=True)


def group_of(bench: str) -> BenchmarkGroup:
    spec = load_spec(bench)
    params = {name: spec.choices[name] for name in (*_SERIES_PARAMS, *spec.parameters) if spec.choices[name]}
    return BenchmarkGroup(BenchmarkGroup.name_for(bench), version_of(bench), params)


def configuration_of(bench: str, values: Sequence[str]) -> Configuration:
    """asv gives the parameters' values in order, without their names."""
    return Configuration(bench, dict(zip(group_of(bench).params, values, strict=True)))


def benchmark_of(configuration: Configuration) -> Benchmark:
    return Benchmark(load_spec(configuration.bench), configuration.params)


def tracked_metrics(bench: str) -> tuple[Metric, ...]:
    spec = load_spec(bench)
    return (*(spec.metric(name) for name, each in spec.metrics.items() if not each.by_name_only), HOST_MEMORY)


def metrics_of(configuration: Configuration) -> tuple[Metric, ...]:
    return (*benchmark_of(configuration).metrics, HOST_MEMORY)


def metric_named(name: str, values: Sequence[str] = ()) -> Metric | None:
    """The metric behind one of asv's benchmark names, as it is judged with these parameters if they are given."""
    for bench in benchmark_names():
        group = group_of(bench)
        is_complete = len(values) == len(group.params)
        for metric in metrics_of(configuration_of(bench, values)) if is_complete else tracked_metrics(bench):
            if group.benchmark(metric).name == name:
                return metric
    return None
