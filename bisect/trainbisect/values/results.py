"""Stored benchmark results, whichever tool measured them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from trainbisect.values.measurement import Environment
from trainbisect.values.metric import Direction, FailureKind, Metric
from trainbisect.values.revision import Revision

# asv starts a new series for each environment name and Python. The tool's own Python has no part in a measurement,
# and the measured one is resolved for each revision, so neither is named. With pins, a digest follows each.
ENVIRONMENT_NAME = "trainbisect"
PYTHON = "resolved"
ON_META = "OnMeta"  # ends the class's name in the results of --device meta
NO_UNIT = "unit"  # asv's word for none


@dataclass(frozen=True)
class AsvBenchmark:
    """One asv benchmark, which gives one metric for each combination of its parameters."""

    name: str
    version: str | None = None
    param_names: tuple[str, ...] = ()
    unit: str = ""
    type: str = ""  # asv's: time, memory, peakmemory or track
    # Not asv's: they are absent once stock asv has rewritten benchmarks.json, and the name must then tell.
    better: Direction = Direction.UNKNOWN
    noisy: bool | None = None
    code: str | None = field(default=None, compare=False)  # asv's: the source of its function


@dataclass(frozen=True)
class BenchmarkGroup:
    """The asv benchmarks that one run of a workload feeds: one class of the suite."""

    name: str  # module and class, such as "mlm.Mlm"
    version: str
    params: Mapping[str, tuple[str, ...]]  # in the class's order, each with its plain values: "cpu", not "'cpu'"

    @staticmethod
    def name_for(bench: str) -> str:
        words = re.split("[-_]", bench)  # asv keeps the hyphen for numbering combinations of parameters
        return f"{'_'.join(words)}.{''.join(map(str.capitalize, words))}"

    @staticmethod
    def bench_in(asv_name: str) -> str:
        """The inverse of `name_for`. asv's files have no other place for the benchmark's own name."""
        return asv_name.partition(".")[0].replace("_", "-")

    def benchmark(self, metric: Metric) -> AsvBenchmark:
        # asv reads dots and brackets as structure, and makes a file name of the rest. `unquote` undoes this.
        name = f"{self.name}.track_" + re.sub(r"[.()%/]", lambda mark: f"%{ord(mark[0]):X}", metric.name)
        unit = metric.unit or NO_UNIT
        version = self.version if metric.version == 1 else f"{self.version}+m{metric.version}"
        return AsvBenchmark(name, version, tuple(self.params), unit, "track", metric.direction, metric.noisy)

    def metric_version(self, series_version: str | None) -> int | None:
        """As in Metric. None for a series of another version of the benchmark."""
        version, of_metric = _split(series_version or "")
        return of_metric if version == self.version else None


def of_one_benchmark(first: str | None, second: str | None) -> bool:
    """Whether two series' versions differ at most in those of their metrics."""
    return _split(first or "")[0] == _split(second or "")[0]


def _split(version: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.*)\+m(\d{1,9})", version)
    return (match[1], int(match[2])) if match else (version, 1)


class Status(Enum):
    MEASURED = "measured"  # NaN and infinities included
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class BesideReference:
    """The raw values behind speeds that are stored as a reference's own, times their ratio to it. All by metric."""

    reference: str  # a revision
    alone: Mapping[str, float]  # in the run that gave the other metrics
    pairs: Mapping[str, tuple[tuple[float, float], ...]]  # the revision's and the reference's, side by side


@dataclass(frozen=True)
class Conditions:
    """The facts about one run that asv's format has no place for."""

    environment: Environment | None = None  # with its main libraries only
    gpu: str | None = None
    gpu_driver: str | None = None
    notes: tuple[str, ...] = ()
    cpu: str | None = None  # its model, since CI runners of several kinds share one machine name
    data: str | None = None  # a digest of the files that the run read, other than the revision's own
    beside: BesideReference | None = None

    @property
    def software(self) -> tuple[object, ...]:
        """What the revision ran with, on whichever machine."""
        return self.environment and (self.environment.python_version, self.environment.packages), self.data

    @property
    def setting(self) -> tuple[object, ...]:
        """All that could move a value apart from the revision."""
        return self.environment, self.cpu, self.gpu, self.gpu_driver, self.data


@dataclass(frozen=True, slots=True)
class Result:
    """One benchmark with one combination of parameters, at one revision."""

    benchmark: str
    version: str | None
    params: tuple[str, ...]  # as asv spells them, with repr
    status: Status
    value: float | None = None  # None unless measured
    quartiles: tuple[float, float] | None = None
    failure: FailureKind | None = None
    reason: str = ""
    conditions: Conditions | None = None  # None where stock asv measured it


@dataclass(frozen=True)
class ResultFile:
    """Every result of one revision, on one machine, in one asv environment."""

    revision: Revision
    machine: str
    env_name: str
    results: tuple[Result, ...]
    release: str | None = None  # the first release that holds the revision


@dataclass(frozen=True)
class Unreadable:
    path: str  # relative to the results folder
    reason: str


@dataclass(frozen=True)
class ResultSet:
    files: tuple[ResultFile, ...] = ()
    benchmarks: Mapping[str, AsvBenchmark] = field(default_factory=dict)  # empty without benchmarks.json
    machines: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # each machine.json, by name
    unreadable: tuple[Unreadable, ...] = ()
