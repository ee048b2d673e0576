"""How the suite is named in asv's results. Stock asv and `trainbisect run` both take it from here."""

import hashlib
import json
from dataclasses import dataclass, replace

from trainbisect.values import results
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.options import Target
from trainbisect.values.results import BenchmarkGroup
from trainbisect.values.workload import PEAK_MEMORY
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.spec import benchmark_names, load_spec
from trainbisect.workloads.benchmarks.versions import version_of

UPSTREAM = "https://github.com/huggingface/transformers.git"
# asv starts a new series for each environment name and Python. The tool's own Python has no part in a measurement,
# and the measured one is resolved for each revision, so neither is named.
ENVIRONMENT_NAME = results.ENVIRONMENT_NAME
PYTHON = "resolved"

_HOST_MEMORY = Metric(PEAK_MEMORY, Direction.LOWER_IS_BETTER, "bytes", noisy=True)


@dataclass(frozen=True)
class Configuration:
    """A benchmark with one value for each of its parameters, in asv's order."""

    bench: str
    device: str
    precision: str
    model: str | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.bench, self.model, self.device, self.precision]))

    @property
    def params(self) -> dict[str, str]:
        return {"device": self.device, "precision": self.precision, **({"model": self.model} if self.model else {})}

    @property
    def benchmark(self) -> Benchmark:
        declared = load_spec(self.bench)
        return Benchmark(declared, self.device, self.precision, declared.sizes[0], self.model)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (*self.benchmark.metrics, _HOST_MEMORY)

    def target(self, rest: Target) -> Target:
        return replace(rest, bench=self.bench, device=self.device, precision=self.precision, model=self.model)


def environment_names(target: Target) -> tuple[str, str]:
    """asv's environment name and Python. Pins get their own of both, since asv's site tells series by the latter."""
    if not target.requirements and target.python is None:
        return ENVIRONMENT_NAME, PYTHON
    # A digest, because either option may hold a path or a private address, and results are published.
    pins = json.dumps([target.python, sorted(set(target.requirements))])
    digest = hashlib.sha256(pins.encode()).hexdigest()[:8]
    return f"{ENVIRONMENT_NAME}-{digest}", f"{PYTHON}-{digest}"


def group_of(bench: str) -> BenchmarkGroup:
    declared = load_spec(bench)
    params = {"device": declared.devices, "precision": declared.precisions}
    if declared.models:
        params["model"] = declared.models
    words = bench.split("-")  # asv keeps the hyphen for numbering combinations of parameters
    return BenchmarkGroup(f"{'_'.join(words)}.{''.join(map(str.capitalize, words))}", version_of(bench), params)


def tracked_metrics(bench: str) -> tuple[Metric, ...]:
    return (*map(load_spec(bench).metric, load_spec(bench).metrics), _HOST_MEMORY)


def metric_of(name: str, params: tuple[str, ...] = ()) -> Metric | None:
    """The metric behind one of asv's benchmark names, as it is judged with these parameters if they are given."""
    for bench in benchmark_names():
        group = group_of(bench)
        is_complete = len(params) == len(group.params)
        for metric in Configuration(bench, *params).metrics if is_complete else tracked_metrics(bench):
            if group.benchmark(metric).name == name:
                return metric
    return None
