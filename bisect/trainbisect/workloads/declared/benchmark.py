"""A declared benchmark, with a value for each of its parameters, as a workload."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import likely_meant
from trainbisect.config.project.declarations import PLACEHOLDER, Declaration, DeclaredMetric, declarations_in
from trainbisect.config.project.file import parse_document, shown
from trainbisect.values.environment import EnvironmentSpec
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.workload import Configuration
from trainbisect.workloads.command.command import Command
from trainbisect.workloads.declared.versions import held_in_format_1


def command_with(declaration: Declaration, params: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        PLACEHOLDER.sub(lambda match: params.get(match[1], match[0]), word) for word in declaration.options.command
    )


@dataclass(frozen=True, kw_only=True)
class DeclaredBenchmark(Command):
    declaration: Declaration
    params: Mapping[str, str]
    defaulted: tuple[str, ...] = ()  # the parameters that took the first of several values

    @property
    def configuration(self) -> Configuration:
        return Configuration(self.declaration.name, {**self.params, **(self.counting.params if self.counting else {})})

    @property
    def description(self) -> str:
        return str(self.configuration)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        is_pretended = self.counting and self.counting.gpu
        return () if is_pretended else tuple(map(self.metric, self.declaration.metrics))

    @property
    def chosen_params(self) -> Mapping[str, str]:
        return {name: self.params[name] for name in self.defaulted}

    @property
    def held_by_default(self) -> set[Path]:
        return held_in_format_1(self.declaration, [self.argv])

    @property
    def declared_in(self) -> Path:
        return self.declaration.file

    def is_redeclared(self, old: str, new: str) -> bool:
        found: list[Declaration] = []
        for text in (old, new):
            with suppress(SetupError):
                declared = declarations_in(parse_document(text.lstrip("\ufeff"), self.declared_in), self.declared_in)
                found += (replace(each, version="") for each in declared if each.name == self.declaration.name)
        return len(found) == 2 and found[0] != found[1]

    @property
    def pins(self) -> tuple[str, ...]:
        return self.declaration.requirements

    @property
    def environment(self) -> EnvironmentSpec:
        python = self.declaration.python or super().environment.python
        if python and "/" in python:
            python = str(self.declaration.file.parent / os.path.expanduser(python))
        return EnvironmentSpec(python=python)

    def metric(self, name: str, unit: str = "") -> Metric:
        declared = self.declaration.metrics.get(name, DeclaredMetric())
        metric = super().metric(name, unit or declared.unit)
        metric = metric if declared.tolerance is None else replace(metric, tolerance=declared.tolerance)
        if declared.noisy is not None and not self.is_seeded:
            metric = replace(metric, noisy=declared.noisy)
        if declared.better is Direction.UNKNOWN:
            return metric
        return replace(metric, direction=declared.better, direction_reason=f"{self.declaration.file.name} says so")

    def how_to_correct(self, wrong: str, right: str) -> str:
        if wrong not in self.declaration.metrics:
            return super().how_to_correct(wrong, right)
        place = f"{self.declaration.place}.metrics in {shown(self.declaration.file)}"
        if not likely_meant(wrong, [right]):
            return f"have the script print it, or else correct or remove it under {place}"
        return f"write {right} in place of {wrong}, under {place}"

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        measurement = super().read(blank, scratch, output, events)
        notes = (
            f"Only {name}={self.params[name]} was measured. "
            f"Add --param {name}={' or '.join(self.declaration.params[name][1:6])} for the rest."
            for name in self.defaulted
        )
        return replace(measurement, notes=(*measurement.notes, *notes))
