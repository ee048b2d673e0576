"""A benchmark with all the values of its parameters, as a sweep needs it."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.project.declarations import Declaration
from trainbisect.values.counts import META, Counting
from trainbisect.values.measurement import PEAK_MEMORY, WALL_SECONDS, Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import WorkloadOptions
from trainbisect.values.results import ON_META, BenchmarkGroup
from trainbisect.values.workload import Configuration, Workload
from trainbisect.workloads.benchmarks.series import HOST_MEMORY, benchmark_of, group_of, metrics_of
from trainbisect.workloads.declared.benchmark import command_with
from trainbisect.workloads.declared.choice import declaration_named, declared_benchmark
from trainbisect.workloads.declared.versions import declared_version, fixed_files
from trainbisect_probe.meta.gpus import DEFAULT_GPU


class BenchmarkFamily(ABC):
    name: str

    @abstractmethod
    def group(self) -> BenchmarkGroup:
        """Its name, parameters and present version in asv's results."""

    @abstractmethod
    def workload(self, configuration: Configuration) -> Workload: ...

    @abstractmethod
    def tracked(self, configuration: Configuration, run: Measurement | None = None) -> tuple[Metric, ...]:
        """The metrics that are stored of this run. With none, those that every run has stored."""

    def missing_device(self, configuration: Configuration) -> str | None:
        return None

    def fixed_files(self) -> set[Path]:
        """The user's files that are the same for every revision."""
        return set()


def family_named(name: str, repo: str | None, params: Mapping[str, Sequence[str]] | None = None) -> BenchmarkFamily:
    """`params` are the values that the user named."""
    declaration = declaration_named(name, repo)
    family = _Declared(declaration.name, declaration) if declaration else BuiltInFamily(name)
    devices = set(params.get("device", ()) if params else ())
    if not params or META not in devices or META in family.group().params.get("device", ()):
        return family
    if devices != {META}:
        raise SetupError("--device meta has other metrics than a real device", next_step="a command of its own for it")
    return _Pretended(family.name, family, tuple(params.get("gpu") or [DEFAULT_GPU]))


@dataclass(frozen=True)
class _Pretended(BenchmarkFamily):
    """On `--device meta`. It is a class of its own in the results, so an estimate never joins a measured series."""

    name: str
    real: BenchmarkFamily
    gpus: tuple[str, ...]

    def group(self) -> BenchmarkGroup:
        group = self.real.group()
        return replace(group, name=group.name + ON_META, params={**group.params, "device": (META,), "gpu": self.gpus})

    def workload(self, configuration: Configuration) -> Workload:
        return self.real.workload(configuration)

    def tracked(self, configuration: Configuration, run: Measurement | None = None) -> tuple[Metric, ...]:
        return Counting(configuration.params["gpu"]).metrics

    def fixed_files(self) -> set[Path]:
        return self.real.fixed_files()


@dataclass(frozen=True)
class BuiltInFamily(BenchmarkFamily):
    name: str

    def group(self) -> BenchmarkGroup:
        return group_of(self.name)

    def workload(self, configuration: Configuration) -> Workload:
        return benchmark_of(configuration)

    def tracked(self, configuration: Configuration, run: Measurement | None = None) -> tuple[Metric, ...]:
        return metrics_of(configuration)

    def missing_device(self, configuration: Configuration) -> str | None:
        return benchmark_of(configuration).missing_device


@dataclass(frozen=True)
class _Declared(BenchmarkFamily):
    name: str
    declaration: Declaration

    def group(self) -> BenchmarkGroup:
        version = declared_version(self.declaration, self.fixed_files())
        return BenchmarkGroup(BenchmarkGroup.name_for(self.name), version, self.declaration.params)

    def fixed_files(self) -> set[Path]:
        params = self.declaration.params
        combinations = (dict(zip(params, values, strict=True)) for values in itertools.product(*params.values()))
        return fixed_files(self.declaration, (command_with(self.declaration, each) for each in combinations))

    def workload(self, configuration: Configuration) -> Workload:
        return declared_benchmark(self.declaration, WorkloadOptions(params=configuration.params), ())

    def tracked(self, configuration: Configuration, run: Measurement | None = None) -> tuple[Metric, ...]:
        """With no metrics declared, all that the run gave."""
        metrics = run.metrics if run else {}
        given = [name for name, each in metrics.items() if not each.by_name_only]
        units = {WALL_SECONDS: "seconds"} | {name: each.unit for name, each in metrics.items() if each.unit}
        workload, names = self.workload(configuration), self.declaration.metrics or given
        memory = replace(HOST_MEMORY, version=workload.metric(PEAK_MEMORY).version)
        return (*(workload.metric(name, units.get(name, "")) for name in names if name != PEAK_MEMORY), memory)
