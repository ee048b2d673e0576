"""Reads the TOML file that declares a benchmark. docs/benchmarks.md describes its keys, which are these fields."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cache
from typing import Any

import tomli

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import likely_meant
from trainbisect.base.text import read_text
from trainbisect.config.installed import WORKLOADS
from trainbisect.values.metric import Direction, Metric


@dataclass(frozen=True)
class MetricSpec:
    better: Direction = Direction.UNKNOWN
    unit: str = ""
    noisy: bool | None = None
    tolerance: float | None = None
    # Where the metric means something. None is everywhere.
    devices: tuple[str, ...] | None = None
    precisions: tuple[str, ...] | None = None
    by_name_only: bool = False  # measured only where --metric names it, so it has no series
    version: int = 1  # as in Metric
    # For the site, as in MetricText.
    title: str = ""
    description: str = ""
    sound: float | None = None
    fault: str = ""


@dataclass(frozen=True)
class Variant:
    """What some of a benchmark's devices, runtimes or parameters need beyond the rest."""

    devices: tuple[str, ...] | None = None
    runtimes: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    not_before: date = date.min
    build: tuple[str, ...] = ()  # arguments for the environment's Python, run once after it is installed
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BenchmarkSpec:
    name: str
    description: str
    package: str
    extras: tuple[str, ...]
    requirements: tuple[str, ...]
    not_before: date
    metrics: Mapping[str, MetricSpec]
    # In each of these five, the first value is the default.
    devices: tuple[str, ...]
    precisions: tuple[str, ...]
    sizes: tuple[str, ...]
    models: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()
    parameters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # its own, which --param sets
    options: tuple[str, ...] = ()  # the further flags that it takes, with any value
    variants: tuple[Variant, ...] = ()
    version: str | int | float = ""

    def __post_init__(self) -> None:
        if not (self.devices and self.precisions and self.sizes and all(self.parameters.values())):
            raise ValueError("devices, precisions, sizes and parameters each need a value")

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """Each parameter, with the values that are declared for it."""
        return {
            "device": self.devices,
            "precision": self.precisions,
            "model": self.models,
            "size": self.sizes,
            "runtime": self.runtimes,
            **self.parameters,
        }

    def metric(self, name: str) -> Metric:
        declared = self.metrics[name]
        return Metric(
            name, declared.better, declared.unit, declared.noisy, declared.tolerance, version=declared.version
        )

    def metrics_for(self, device: str, precision: str, named: Collection[str] = ()) -> tuple[Metric, ...]:
        return tuple(
            self.metric(name)
            for name, declared in self.metrics.items()
            if allows(declared.devices, device) and allows(declared.precisions, precision)
            if name in named or not declared.by_name_only
        )


def allows(values: Collection[str] | None, value: str) -> bool:
    return values is None or value in values


def benchmark_names() -> list[str]:
    return sorted(path.stem for path in WORKLOADS.glob("*.toml"))


@cache
def load_spec(name: str) -> BenchmarkSpec:
    if name not in benchmark_names():
        raise SetupError(
            f"there is no benchmark named {name!r}",
            f"the benchmarks are: {', '.join(benchmark_names())}",
            next_step="one of those, or your own command after --",
        )
    path = WORKLOADS / f"{name}.toml"
    try:
        table = tomli.loads(read_text(path))
        _refuse_misspellings(BenchmarkSpec, [table])
        spec = decode(BenchmarkSpec, {**table, "name": name})
        _refuse_misspellings(MetricSpec, table["metrics"].values())
        _refuse_misspellings(Variant, table.get("variants", ()))
    except ValueError as error:
        raise SetupError(f"{path} cannot be used", str(error), next_step="correct it; see docs/benchmarks.md") from None
    return spec


def _refuse_misspellings(kind: Any, tables: Iterable[Mapping[str, object]]) -> None:
    """A misspelt `tolerance` would turn a gate off in silence. A key that is like none of ours is the author's own."""
    known = [each.name for each in fields(kind)]
    for key in (key for table in tables for key in table if key not in known):
        if meant := likely_meant(key, known, likeness=0.8):
            raise ValueError(f"there is no key {key!r}; did you mean {meant!r}?")
