"""A benchmark of an asv suite, with a value for each of its parameters, as a workload."""

import importlib.metadata
import importlib.util
import json
import re
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.config.installed import PROBE
from trainbisect.values.environment import EnvironmentSpec, Runtime
from trainbisect.values.measurement import Measurement, Observation
from trainbisect.values.metric import Direction, Metric, metric_from_name
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.results import NO_UNIT
from trainbisect.values.workload import Configuration, Launch, Workload
from trainbisect.workloads.asv_suite.answer import SuiteAnswer, plain
from trainbisect.workloads.asv_suite.config import SuiteConfig
from trainbisect.workloads.asv_suite.names import BenchmarkName
from trainbisect.workloads.asv_suite.snapshot import SuiteSnapshot
from trainbisect.workloads.guards import guard_variables, guard_watchers

_SCHEMA = 1
_PARAMS = "asv_params"  # the fact that holds a run's parameters, as in `SuiteAnswer`
_UNITS = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


def metric_name(name: BenchmarkName) -> str:
    """As the site names it, so that a stored search is matched to its series."""
    return unquote(name.function.removeprefix("track_"))


@dataclass(frozen=True)
class SuiteBenchmark(Workload):
    name: BenchmarkName
    config: SuiteConfig
    snapshot: SuiteSnapshot
    folder: Path  # the user's
    wanted: tuple[str, ...]
    given: Mapping[str, str]  # the parameters that the user chose
    nearest: tuple[str, ...] = ()  # for a name that only a run can find: the suite's others that are most like it
    allow_trackers: bool = False
    allow_write: tuple[Path, ...] = ()
    # A suite computes its parameters as it loads, so these two are known only after a run.
    params: Mapping[str, str] | None = None
    picked: Mapping[str, str] = field(default_factory=dict)  # those of them that the user left open

    @property
    def configuration(self) -> Configuration:
        params = self.given if self.params is None else self.params
        return Configuration(self.name.full, {name: plain(value) for name, value in params.items()})

    @property
    def description(self) -> str:
        return ", ".join([self.name.full, *(f"{name}={value}" for name, value in self.configuration.params.items())])

    @property
    def fingerprint(self) -> str:
        how = (self.config.variables, self.config.timeout, importlib.metadata.version("asv_runner"))
        allowed = ["trackers"] if self.allow_trackers else []
        return digest(
            _SCHEMA, self.snapshot.digest, self.name.full, dict(self.given), *how, *allowed, *self.allow_write
        )

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (self.metric(metric_name(self.name)),)

    @property
    def environment(self) -> EnvironmentSpec:
        minors = (re.fullmatch(r"3\.(\d+)(\.\d+)?", python) for python in self.config.pythons)
        return EnvironmentSpec(preferred_minors=tuple(int(minor[1]) for minor in minors if minor))

    @property
    def pins(self) -> tuple[str, ...]:
        return ("pympler",) if self.name.kind == "mem" else ()  # asv weighs objects with it

    @property
    def resolved_pins(self) -> tuple[str, ...]:
        return self.config.requirements

    def metric(self, name: str, unit: str = "") -> Metric:
        kind = self.name.kind
        if name != metric_name(self.name) or kind not in _UNITS:
            return metric_from_name(name, unit)
        # An object's size mostly repeats exactly, which the runs will show.
        noisy, reason = None if kind == "mem" else True, f"it is a {kind}_ benchmark"
        return Metric(name, Direction.LOWER_IS_BETTER, _UNITS[kind], noisy, direction_reason=reason)

    def settled_by(self, measurement: Measurement) -> "SuiteBenchmark":
        if _PARAMS not in measurement.facts:
            return self
        ran = json.loads(measurement.facts[_PARAMS])
        params = {name: value for name, value, _ in ran}
        if self.params is None:
            return replace(self, params=params, picked={name: value for name, value, is_given in ran if not is_given})
        # Runs that were made at once, or by an earlier search, each picked for themselves.
        for name, value in self.picked.items():
            if params.get(name, value) != value:
                raise SetupError(
                    f"the values of {name} differ between revisions: {plain(value)} here, {plain(params[name])} there",
                    next_step=f"choose one that all have, with --param {name}=VALUE",
                )
        return self

    def possible_files(self) -> list[str]:
        return [str(self.snapshot.archive)]

    def relocated(self, copies: Mapping[str, Path], folder: Path) -> "SuiteBenchmark":
        archive = copies.get(str(self.snapshot.archive), self.snapshot.archive)
        return replace(self, snapshot=replace(self.snapshot, archive=archive), folder=folder)

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        copy, name = scratch / "suite", self.name
        self.snapshot.unpack(copy)
        # Seen through this link, the runner's files are taken for neither the user's nor a dependency's.
        (scratch / "asv_runner").symlink_to(_runner_package())
        request = {
            "schema": _SCHEMA,
            "runner": scratch,
            "suite": copy / self.snapshot.benchmarks,
            "module": name.module,
            "attributes": name.attributes,
            # asv goes straight to a benchmark in a module, and finds one in the suite's __init__.py by its name.
            "place": ".".join([name.module, *name.attributes]) if name.module else name.full,
            "params": {**self.picked, **self.given},
            "timeout": self.config.timeout,
            "folder": scratch / "tmp",
            "answer": scratch / "answer.json",
        }
        (scratch / "request.json").write_text(json.dumps(request, default=str), encoding="utf-8")
        variables = {
            **{name: value for name, value in self.config.variables.items() if name != "PYTHONPATH"},
            **guard_variables(scratch, self.allow_trackers),
            "ASV": "true",
            "ASV_PROJECT": self.config.project,
            "ASV_CONF_DIR": str(copy / self.snapshot.config_folder),
            "ASV_BUILD_DIR": str(runtime.source.tree),
            "ASV_ENV_DIR": str(runtime.python.parent.parent),
        }
        argv = (str(runtime.python), "-u", str(PROBE / "asv_suite" / "launch.py"), str(scratch / "request.json"))
        return Launch(
            argv,
            variables,
            allow_write=self.allow_write,
            user_folders=(self.folder,),
            watchers=guard_watchers(scratch, self.allow_trackers),
            may_be_warm=False,  # each stage is a new process, so nothing would be saved
            called=f"the benchmark {name.full}",
            if_unused="a benchmark that imports the project, or name the project with --repo or --package",
        )

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        answer, metric = SuiteAnswer.read(scratch / "answer.json"), metric_name(self.name)
        if failure := answer.failure(self.name.full, {**self.picked, **self.given}, self.nearest):
            return replace(blank, failure=failure)
        params = [(name, value, was_asked and name not in self.picked) for name, value, was_asked in answer.params]
        observation = Observation(
            statistics.median(answer.samples),  # as asv does
            unit="" if answer.unit == NO_UNIT else answer.unit,
            samples=answer.samples if len(answer.samples) > 1 else (),
        )
        return replace(
            blank,
            metrics={metric: observation},
            facts={_PARAMS: json.dumps(params)},
            notes=(*answer.notes(list(self.picked)), *self.config.notes),
        )


def _runner_package() -> Path:
    spec = importlib.util.find_spec("asv_runner")
    if spec is None or spec.origin is None:
        raise SetupError("asv's runner is not installed", next_step="install trainbisect again, with its dependencies")
    return Path(spec.origin).parent
