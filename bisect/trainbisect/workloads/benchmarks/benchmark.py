"""A built-in benchmark, with a value for each of its parameters, as a workload."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import nearest_name
from trainbisect.config.installed import WORKLOADS
from trainbisect.config.machine import this_machine
from trainbisect.values.change import needs_caveat
from trainbisect.values.counts import META, Counting, pretended
from trainbisect.values.environment import GPU_DEVICES, XLA_DEVICES, EnvironmentSpec, Runtime
from trainbisect.values.measurement import ALWAYS_MEASURED, Measurement, Observation
from trainbisect.values.metric import Failure, FailureKind, Metric, is_speed, metric_from_name
from trainbisect.values.probe_events import PROGRESS_FILE, ProbeEvents
from trainbisect.values.revision import Source
from trainbisect.values.workload import Configuration, Launch, PlainCommand, Workload
from trainbisect.workloads.benchmarks.copying import benchmark_code
from trainbisect.workloads.benchmarks.spec import BenchmarkSpec, Variant, allows
from trainbisect.workloads.benchmarks.subject import OWN_COMMAND, refuse_project_built_on_it
from trainbisect.workloads.benchmarks.versions import version_of
from trainbisect_probe.meta.gpus import NO_GPU

_SCHEMA = 1
_STEADY_RATES = ("samples_per_second", "tokens_per_second")


@dataclass(frozen=True)
class Benchmark(Workload):
    spec: BenchmarkSpec
    given: Mapping[str, str] = field(default_factory=dict)  # the parameters that do not take their default
    data: Path | None = None
    max_steps: int | None = None
    wanted: tuple[str, ...] = ()  # the metrics to compute; all of them if empty
    explaining: tuple[str, ...] | None = None  # in a run that the probe watches: the metrics that were named
    asked_to_count: Counting | None = None  # by `counted`. On a pretended GPU it counts unasked

    @cached_property
    def params(self) -> dict[str, str]:
        usual = {name: values[0] for name, values in self.spec.choices.items() if values}
        return usual | dict(self.given) | (self.counting.params if self.counting else {})

    @cached_property
    def counting(self) -> Counting | None:  # type: ignore[override]
        return self.asked_to_count or (None if META in self.spec.devices else pretended(self.given, self.wanted))

    @property
    def _is_pretended(self) -> bool:
        return bool(self.counting and self.counting.gpu)

    @property
    def device(self) -> str:
        """That its code is to use."""
        if not self._is_pretended:
            return self.params["device"]
        return "cpu" if self.params["gpu"] == NO_GPU else "cuda"

    @property
    def configuration(self) -> Configuration:
        return Configuration(self.spec.name, self.params)

    @property
    def description(self) -> str:
        shown = dict(self.params)
        if shown.get("runtime") in self.spec.runtimes[:1]:
            del shown["runtime"]
        own = (f"{name}={shown[name]}" for name in self.spec.parameters)
        words = map(shown.get, ("model", "runtime", "device", *["gpu"] * self._is_pretended, "precision", "size"))
        return ", ".join([self.spec.name, *filter(None, words), *own])

    @property
    def fingerprint(self) -> str:
        version = version_of(self.spec.name)
        return digest(version, self.description, self.data, self.max_steps, sorted(self.wanted))

    @property
    def metrics(self) -> tuple[Metric, ...]:
        if self.counting:
            return self.counting.metrics
        metrics = self.spec.metrics_for(self.device, self.params["precision"], self.wanted)
        return tuple(replace(each, tolerance=None) if needs_caveat(each, self.params) else each for each in metrics)

    @property
    def environment(self) -> EnvironmentSpec:
        # A hub model may have only these weights, which transformers could read for a year before it required them.
        weights = ("safetensors",) if self.params["size"] == "full" else ()
        variants = (line for each in self._variants for line in each.requirements)
        days = [self.spec.not_before, *(variant.not_before for variant in self._variants)]
        # With no extras it names its own torch: a revision's extra can cap torch at a version that lacks fp16.
        extras = self.spec.extras or None
        device = self.device if self.device in XLA_DEVICES else "cpu"
        return EnvironmentSpec((*self.spec.requirements, *variants, *weights), extras, device, max(days))

    @property
    def uses_gpu(self) -> bool:
        return self.device in GPU_DEVICES and not self._is_pretended

    @property
    def ignores_start_up(self) -> bool:
        """Those rates come from steady steps. A benchmark with another time may be timing an import."""
        return all(each.name in _STEADY_RATES for each in self.metrics if is_speed(each.name, each.unit))

    @property
    def _variants(self) -> list[Variant]:
        runtime = self.params.get("runtime", "")
        return [
            variant
            for variant in self.spec.variants
            if allows(variant.devices, self.device) and allows(variant.runtimes or None, runtime)
            if variant.parameters.items() <= self.params.items()
        ]

    @property
    def missing_device(self) -> str | None:
        """Why this machine cannot run it, as far as that is known before gigabytes are installed."""
        if self.uses_gpu and this_machine().gpu is None:
            return f"the device {self.device} needs an NVIDIA GPU, and nvidia-smi shows none"
        return None

    def validate(self) -> None:
        self._refuse_unknown_params()
        if self.missing_device:
            others = [*(each for each in self.spec.devices if each not in GPU_DEVICES), META]
            raise SetupError(self.missing_device, next_step=f"--device {' or '.join(others)}, or check the driver")
        offered = self.spec.metrics_for(self.device, self.params["precision"], named=self.spec.metrics)
        known = [*(metric.name for metric in offered), *ALWAYS_MEASURED]
        for metric in () if self.counting else self.wanted:
            if metric not in known:
                raise self._unknown(metric, known)

    def _refuse_unknown_params(self) -> None:
        name = self.spec.name
        params = {**self.given, "device": self.device}
        if self._is_pretended:
            params.pop("gpu", None)
        for flag, given in {**params, "data": self.data, "max_steps": self.max_steps}.items():
            allowed = self.spec.choices.get(flag)
            if given is None or flag in self.spec.options:
                continue
            if allowed is None and flag in params:
                known = [each for each, values in self.spec.choices.items() if values]
                raise SetupError(f"{name} has no parameter {flag!r}", next_step=f"one of {', '.join(known)}")
            if not allowed:
                raise SetupError(f"{name} takes no --{flag.replace('_', '-')}", next_step="leave it out")
            if given not in allowed:
                spelled = f"--param {flag}" if flag in self.spec.parameters else f"--{flag}"
                advice = f"{spelled} with one of {', '.join(allowed)}"
                raise SetupError(f"{name} has no {flag} {given!r}", next_step=advice)

    def metric(self, name: str, unit: str = "") -> Metric:
        return next((metric for metric in self.metrics if metric.name == name), metric_from_name(name, unit))

    def in_full(self) -> "Benchmark":
        return replace(self, wanted=(), explaining=self.wanted)

    def counted(self, by_line: bool = False) -> "Benchmark | None":
        counting = replace(self.counting or Counting(), by_line=by_line)
        return None if self.device in XLA_DEVICES else replace(self, asked_to_count=counting)

    def cut_short(self, steps: int) -> "Benchmark":
        return replace(self, max_steps=steps) if "max_steps" in self.spec.options else self

    def refuse_as_gate(self) -> None:
        for name, declared in self.spec.metrics.items():
            if name in self.wanted and declared.tolerance is not None and self.metric(name).tolerance is None:
                raise SetupError(
                    f"no gate judges {name} on {self.device}: it says nothing about an accelerator's",
                    next_step="--device cpu or a GPU, or leave out --metric",
                )

    def refuse_source(self, source: Source) -> None:
        refuse_project_built_on_it(self.spec, source)

    def possible_files(self) -> list[str]:
        return [str(self.data)] if self.data else []

    def relocated(self, copies: Mapping[str, Path], folder: Path) -> "Benchmark":
        return replace(self, data=copies.get(str(self.data), self.data))

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        self.refuse_source(runtime.source)
        for variant in self._variants:
            # The user's own environment is never changed. The workload tells them what it lacks.
            if variant.build and not runtime.read_only:
                done = runtime.python.parent.parent / "builds" / digest(variant.build)
                build_folder_once(done, partial(_build, runtime.python, variant.build))
        options = {"model": self.params.get("model"), "max_steps": self.max_steps, "runtime": self.given.get("runtime")}
        whole_run = self.counting or not self.wanted or set(self.wanted) & set(ALWAYS_MEASURED)
        request = {
            "schema": _SCHEMA,
            "benchmark": self.spec.name,
            "device": self.device,
            "precision": self.params["precision"],
            "size": "full" if self.params["size"] == "full" else "tiny",  # real data, or generated
            "options": {**options, "data": self.data and str(self.data)},
            "metrics": None if whole_run else self.wanted,
            "named": self.explaining or self.wanted,
            "watched": self.explaining is not None or self.counting is not None,
            "parameters": {
                name: self.params[name] for name in ("size", *["device"] * self._is_pretended, *self.spec.parameters)
            },
            "tmp": str(scratch / "tmp"),
            "answer": str(scratch / "answer.json"),
        }
        (scratch / "request.json").write_text(json.dumps(request))
        argv = (str(runtime.python), str(WORKLOADS / "launch.py"), str(scratch / "request.json"))
        named = (self.data,) if self.data else ()
        watchers, called = {"steps.progress": {"progress": scratch / PROGRESS_FILE}}, f"the benchmark {self.spec.name}"
        return Launch(argv, named_paths=named, watchers=watchers, called=called, if_unused=OWN_COMMAND)

    def as_plain_command(self, runtime: Runtime, scratch: Path) -> PlainCommand | None:
        if any(variant.build for variant in self._variants):
            return None
        self.launch(runtime, scratch)
        request = json.loads((scratch / "request.json").read_text()) | {"tmp": ".", "answer": "answer.json"}
        if self.data:
            request["options"]["data"] = self.data.name
        files = {**benchmark_code(), "request.json": json.dumps(request, indent=2) + "\n"}
        return PlainCommand(("python", "benchmark/launch.py", "request.json"), files, metrics_file="answer.json")

    def unavailable(self, blank: Measurement, scratch: Path) -> Measurement | None:
        reason = _answer_in(scratch).get("unavailable")
        # The answer's format, in protocol.py, has one field for both: "CAUSE; NEXT STEP".
        return replace(blank, failure=Failure.unavailable(*reason.rsplit("; ", 1))) if reason else None

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        if not (answer := _answer_in(scratch)):
            return replace(blank, failure=Failure(FailureKind.CRASH, "it ended before the benchmark was done"))
        if refused := self.unavailable(blank, scratch):
            return refused
        meaningful = {metric.name for metric in self.metrics}
        metrics = {
            name: Observation(float(value), samples=tuple(map(float, answer["samples"].get(name, ()))))
            for name, value in answer["metrics"].items()
            if name in meaningful
        }
        # A user's benchmark may have a clock of its own, which would run on during a pause.
        for name in filter(metrics.__contains__, _STEADY_RATES):
            is_paced = blank.stepping is not None and len(metrics[name].samples) == blank.stepping.steady_steps
            metrics[name] = replace(metrics[name], paced=is_paced)
        facts = {name: str(value) for name, value in answer["facts"].items()}  # a benchmark may answer with numbers
        return replace(blank, metrics=metrics, facts=facts, notes=tuple(answer["notes"]), device=self.device)

    def _unknown(self, name: str, known: list[str]) -> SetupError:
        if declared := self.spec.metrics.get(name):
            on_device = allows(declared.devices, self.device)
            flag, allowed = ("precision", declared.precisions) if on_device else ("device", declared.devices)
            return SetupError(
                f"{name} means nothing on {self.device} in {self.params['precision']}",
                next_step=f"--{flag} {' or '.join(allowed or ())}",
            )
        return SetupError(
            f"{self.spec.name} has no metric named {name!r}",
            f"it has: {', '.join(known)}",
            next_step=f"--metric {nearest_name(name, known)}",
        )


def _answer_in(scratch: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((scratch / "answer.json").read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return {}


def _build(python: Path, arguments: tuple[str, ...], folder: Path) -> None:
    """This comes before the run, so that it counts towards neither its time nor its timeout."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    log = folder / "build.log"
    with log.open("wb") as output:
        done = subprocess.run(
            [python, *arguments], cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    if done.returncode != 0:
        raise SetupError(
            f"this benchmark's one-time build failed: python {' '.join(arguments)}",
            *(f"| {line[:300]}" for line in log.read_text(errors="replace").splitlines()[-5:]),
            f"its output is in {log}",
            next_step="install a C++ compiler and Python's headers, and for a GPU the CUDA toolkit",
        )
