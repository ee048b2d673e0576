"""One run of a workload at one revision, and where it ran."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trainbisect.base.formatting import listed
from trainbisect.values.metric import Failure, FailureKind, Value


@dataclass(frozen=True)
class Machine:
    name: str
    os: str
    arch: str
    cpu: str
    cores: int
    memory_bytes: int
    gpu: str | None = None
    gpu_driver: str | None = None


@dataclass(frozen=True)
class Environment:
    """An interpreter and its packages, without the revision under test."""

    key: str  # a digest of the interpreter and the packages
    python_version: str
    packages: Mapping[str, str]  # name to version
    laid_over: tuple[str, ...] = ()  # in the user's own environment: the packages that a revision refused

    def differences(self, other: "Environment") -> str:
        """Such as "torch 2.1 → 2.2". Packages that only one side has come last, and NVIDIA's many libraries too."""
        before, after = ({"Python": each.python_version, **each.packages} for each in (self, other))
        names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
        names.sort(key=lambda name: (name not in before or name not in after, name.startswith("nvidia")))
        return listed((f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}" for name in names), most=6)


@dataclass(frozen=True)
class Measurement:
    revision: str
    environment: str  # Environment.key; empty where none could be made
    metrics: Mapping[str, float]
    failure: Failure | None = None
    seconds: float = 0.0
    # One call of the tool is a sitting. Timings compare only within a sitting, between runs close together.
    sitting: str = ""
    run: int = 0
    warm: bool = False  # forked from a process that had the dependencies imported
    samples: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # the raw timings behind a metric
    facts: Mapping[str, str] = field(default_factory=dict)  # what is not a number, such as the matmul dtype
    notes: tuple[str, ...] = ()  # what a reader of these values must be told
    ambiguous: Mapping[str, str] = field(default_factory=dict)  # metric name to why its text was not read
    inputs: Mapping[str, str] = field(default_factory=dict)  # the user's files that it read, with their digests
    resolution: Mapping[str, float] = field(default_factory=dict)  # the unit of a printed metric's last digit
    units: Mapping[str, str] = field(default_factory=dict)  # as printed after a metric's value
    aliases: tuple[str, ...] = ()  # metrics that are only a shorter name for another

    def value(self, metric: str) -> Value:
        if self.failure is not None:
            return self.failure
        if metric not in self.metrics:
            return Failure(FailureKind.NO_METRIC, f"no {metric}", self.ambiguous.get(metric, ""))
        return self.metrics[metric]
