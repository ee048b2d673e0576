"""Finds the benchmark that --asv names."""

from trainbisect.values.options import WorkloadOptions
from trainbisect.values.workload import Workload


def asv_benchmark(options: WorkloadOptions, metrics: tuple[str, ...], repo: str | None) -> Workload:
    raise NotImplementedError
