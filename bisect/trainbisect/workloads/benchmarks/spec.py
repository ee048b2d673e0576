"""The benchmarks that come with the tool, as their declarations describe them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import tomli

from trainbisect.base.errors import SetupError
from trainbisect.config.installed import WORKLOADS
from trainbisect.values.metric import Direction, Metric


@dataclass(frozen=True)
class DeclaredMetric:
    metric: Metric
    devices: tuple[str, ...]
    precisions: tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    """What some of a benchmark's devices or runtimes need beyond the rest."""

    devices: tuple[str, ...]
    runtimes: tuple[str, ...]
    requirements: tuple[str, ...]
    not_before: date
    build: tuple[str, ...]  # arguments for the environment's Python, run once after it is installed


@dataclass(frozen=True)
class BenchmarkSpec:
    name: str
    description: str
    package: str
    extras: tuple[str, ...]
    requirements: tuple[str, ...]
    not_before: date
    devices: tuple[str, ...]
    precisions: tuple[str, ...]
    sizes: tuple[str, ...]
    metrics: tuple[DeclaredMetric, ...]
    # Of each, the first is the default.
    models: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # the further flags that it takes, with any value
    variants: tuple[Variant, ...] = ()
    version: str | None = None

    def metrics_for(self, device: str, precision: str) -> tuple[Metric, ...]:
        return tuple(each.metric for each in self.metrics if device in each.devices and precision in each.precisions)


def benchmark_names() -> list[str]:
    return sorted(path.stem for path in WORKLOADS.glob("*.toml"))


@cache
def declaration(name: str) -> BenchmarkSpec:
    if name not in benchmark_names():
        raise SetupError(
            f"there is no benchmark named {name!r}",
            f"the benchmarks are: {', '.join(benchmark_names())}",
            next_step="one of those, or your own command after --",
        )
    fields = tomli.loads((WORKLOADS / f"{name}.toml").read_text(encoding="utf-8"))
    return BenchmarkSpec(
        name=name,
        description=fields["description"],
        package=fields["package"],
        extras=tuple(fields["extras"]),
        requirements=tuple(fields["requirements"]),
        not_before=fields["not_before"],
        devices=tuple(fields["devices"]),
        precisions=tuple(fields["precisions"]),
        sizes=tuple(fields["sizes"]),
        metrics=tuple(_metric(metric, entry, fields) for metric, entry in fields["metrics"].items()),
        version=fields.get("version"),
        models=tuple(fields.get("models", ())),
        runtimes=tuple(fields.get("runtimes", ())),
        options=tuple(fields.get("options", ())),
        variants=tuple(_variant(entry, fields) for entry in fields.get("variants", ())),
    )


def _variant(entry: Mapping[str, Any], benchmark: Mapping[str, Any]) -> Variant:
    return Variant(
        devices=tuple(entry.get("devices", benchmark["devices"])),
        runtimes=tuple(entry.get("runtimes", ())),
        requirements=tuple(entry.get("requirements", ())),
        not_before=entry.get("not_before", date.min),
        build=tuple(entry.get("build", ())),
    )


def _metric(name: str, entry: Mapping[str, Any], benchmark: Mapping[str, Any]) -> DeclaredMetric:
    direction = Direction(entry.get("better", "unknown"))
    return DeclaredMetric(
        Metric(name, direction, entry.get("unit", ""), entry.get("noisy"), entry.get("tolerance")),
        devices=tuple(entry.get("devices", benchmark["devices"])),
        precisions=tuple(entry.get("precisions", benchmark["precisions"])),
    )
