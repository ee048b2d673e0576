"""What the user asked for. The options that the commands share are grouped by subject, and named as their flags are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction, Metric

DEFAULT_PACKAGE = "transformers"
UPSTREAM = "https://github.com/huggingface/transformers.git"
PARAMS_WITH_FLAGS = ("device", "precision", "size", "model", "runtime")


def param_words(params: Mapping[str, str]) -> list[str]:
    """The flags that give a benchmark these parameters."""
    pairs = (
        (f"--{name}", value) if name in PARAMS_WITH_FLAGS else ("--param", f"{name}={value}")
        for name, value in params.items()
    )
    return [word for pair in pairs for word in pair]


@dataclass(frozen=True)
class HistoryOptions:
    repo: str | None = None
    package: str | None = None
    good_env: str | None = None
    bad_env: str | None = None


@dataclass(frozen=True)
class WorkloadOptions:
    bench: str | None = None
    asv: str | None = None  # a benchmark of the project's own asv suite
    params: Mapping[str, str] = field(default_factory=dict)  # the benchmark's, such as device, precision and model
    data: Path | None = None
    max_steps: int | None = None
    command: tuple[str, ...] = ()  # the words after --
    stop_after_steps: int | None = None
    allow_write: tuple[str, ...] = ()
    allow_output_dir: bool = False
    allow_trackers: bool = False
    pattern: tuple[str, ...] = ()
    metrics_file: str | None = None


@dataclass(frozen=True)
class EnvironmentOptions:
    index_url: str | None = None
    python: str | None = None
    requirements: tuple[str, ...] = ()  # --with


@dataclass(frozen=True)
class RunOptions:
    cold: bool = False
    timeout: float | None = None
    jobs: int | None = None
    ray: str | None = None
    fresh: bool = False
    offline: bool = False

    @property
    def has_several_workers(self) -> bool:
        return (self.jobs or 1) > 1 or bool(self.ray)

    def require_one_worker(self, command: str) -> None:
        if self.has_several_workers:
            raise SetupError(f"{command} makes one run at a time, here", next_step="leave out --jobs and --ray")


@dataclass(frozen=True)
class VerdictOptions:
    metrics: tuple[str, ...] = ()
    direction: Direction | None = None  # --higher-is-better or --lower-is-better
    confidence: float = 0.99
    min_effect: float | None = None
    max_measurements: int | None = None  # None for the command's own default

    def directed(self, metric: Metric) -> Metric:
        """The user's direction overrides that of a metric which they named. For others it only fills a gap."""
        applies = self.metrics or metric.direction is Direction.UNKNOWN
        if not (self.direction and applies):
            return metric
        return replace(metric, direction=self.direction, direction_reason=f"--{self.direction.value}-is-better says so")


@dataclass(frozen=True)
class Options:
    history: HistoryOptions = HistoryOptions()
    workload: WorkloadOptions = field(default_factory=WorkloadOptions)
    environment: EnvironmentOptions = EnvironmentOptions()
    run: RunOptions = RunOptions()
    verdict: VerdictOptions = VerdictOptions()


@dataclass(frozen=True)
class FindRequest:
    good: str  # these two are not used where the options name two environments
    bad: str
    options: Options
    hunks: bool = False
    explain: bool = True
    max_hunk_runs: int = 100  # for each change
    outlasts_interrupt: bool = False  # an interrupt then gives a record of what is known, in place of an exception


@dataclass(frozen=True)
class CompareRequest:
    base: str
    head: str
    options: Options
    find: bool = False  # go on from a regression to its culprit
    outlasts_interrupt: bool = False  # as in FindRequest


@dataclass(frozen=True)
class ExplainRequest:
    good: str
    bad: str
    options: Options
    profile: bool = True
    traces: bool = False  # the two are files that torch.profiler wrote
    outlasts_interrupt: bool = False  # as in Budget


@dataclass(frozen=True)
class SweepRequest:
    spans: tuple[tuple[str, ...], ...]  # each is one revision, or the two ends of a range
    benches: tuple[str, ...]
    results: Path
    options: Options
    params: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the values asked for; all, where none is
    steps: int | None = None
    find: bool = False  # go on to bisect each step in the results that no stored search covers
    max_searches: int = 5  # with `find`; the other steps wait for the next call
