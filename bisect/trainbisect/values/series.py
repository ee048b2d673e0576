"""Stored results as series over history, and what the analysis finds in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from trainbisect.values.change import ChangeKind, change_kind, is_emulated, needs_caveat, size_of
from trainbisect.values.metric import Failure, FailureKind, Metric, Value, is_broken, is_number
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.results import ENVIRONMENT_NAME, ON_META, BenchmarkGroup, Result
from trainbisect.values.revision import Revision

# Values are clipped to this, since beyond it differences and sums overflow.
LARGEST = 1e150


class Point(NamedTuple):
    revision: Revision
    result: Result

    @property
    def value(self) -> Value:
        result = self.result
        return Failure(result.failure or FailureKind.CRASH, result.reason) if result.value is None else result.value


@dataclass(frozen=True)
class MetricText:
    """A metric in words for a reader who does not know its benchmark."""

    title: str = ""  # starts a sentence: "Training speed"
    description: str = ""
    sound: float | None = None  # the value that it has in any correct version, if there is one
    fault: str = ""  # what a worse value than that means: "Gradient accumulation is broken"


@dataclass(frozen=True)
class BenchmarkText:
    description: str = ""
    metrics: Mapping[str, MetricText] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Series:
    benchmark: str
    version: str | None
    metric: Metric
    params: tuple[tuple[str, str], ...]  # names and plain values
    machine: str
    env_name: str
    is_current: bool  # False once the benchmark's code has been edited
    points: tuple[Point, ...]  # in history order
    label: str = ""  # what tells it from the other series of its benchmark on its machine
    title: str = ""  # what tells its group from the others
    text: MetricText = MetricText()
    about: str = ""  # what its benchmark does

    @property
    def group(self) -> str:
        return self.benchmark.rpartition(".")[0] or self.benchmark

    @property
    def workload(self) -> tuple[object, ...]:
        """It is the same for the metrics that one run gives."""
        return self.group, self.params

    @property
    def bench(self) -> str:
        """Its name for --bench, if it is one of ours."""
        return BenchmarkGroup.bench_in(self.benchmark)

    @property
    def has_our_shape(self) -> bool:
        return self.benchmark.count(".") == 2 and {"device", "precision"} <= dict(self.params).keys()

    @property
    def is_ours(self) -> bool:
        """Whether it is of trainbisect's suite. Without benchmarks.json only the environment's name tells."""
        return self.has_our_shape or self.env_name.startswith(ENVIRONMENT_NAME)

    @property
    def takes_bench(self) -> bool:
        """Whether --bench names it. Any other is of a project's own asv suite."""
        return self.has_our_shape or (
            self.is_ours and self.group.removesuffix(ON_META) == BenchmarkGroup.name_for(self.bench)
        )

    @property
    def is_pretended(self) -> bool:
        return self.group.endswith(ON_META)

    @property
    def has_caveat(self) -> bool:
        return needs_caveat(self.metric, dict(self.params))

    @property
    def is_emulated(self) -> bool:
        """Whether its values carry the warning that the arithmetic was fp32."""
        return self.has_caveat or is_emulated(dict(self.params))

    def is_fault(self, value: Value) -> bool:
        """Whether the value shows that something is broken, whatever the series had before."""
        if not is_number(value):
            return is_broken(value)
        sound = self.text.sound
        return sound is not None and change_kind(sound, value, self.metric.direction) is ChangeKind.REGRESSION


@dataclass(frozen=True)
class Level:
    start: int
    stop: int  # exclusive
    value: float
    spread: float = 0.0  # the standard deviation of its points
    ends: tuple[float, float] | None = None  # where it begins and ends, if it may have drifted

    @property
    def first(self) -> float:
        return self.ends[0] if self.ends else self.value

    @property
    def last(self) -> float:
        return self.ends[1] if self.ends else self.value


@dataclass(frozen=True)
class SeriesChange:
    series: Series
    kind: ChangeKind
    before: Value
    after: Value
    good: Revision  # the last revision measured before it
    bad: Revision  # the first measured after it
    commits: int | None  # how many lie in that range, where known
    environment_change: str
    culprit: Revision | None
    search: SearchRecord | None
    found: Change | None  # what that search found
    command: str  # bisects it
    is_refuted: bool = False  # a search ruled it out, so it is neither better nor worse
    is_side_effect: bool = False  # it came or went with another metric's regression
    commit_search: SearchRecord | None = None  # which went on from a culprit release into its commits
    doubt: str = ""  # why a search of its range was inconclusive
    checked_by: SearchRecord | None = None  # the search that refuted it, or left that doubt
    noise: float = 0.0  # relative: how far the series strays around it
    likeliest: Revision | None = None  # the first measured after its best place, where noise widens its range
    is_gradual: bool = False  # it built up over its whole range, by moves too small to be steps

    @property
    def date(self) -> datetime:
        return (self.culprit or self.bad).date

    @property
    def size(self) -> float:
        return size_of(self.before, self.after)


@dataclass(frozen=True)
class Regression:
    cause: SeriesChange
    fix: SeriesChange | None

    @property
    def lasted(self) -> timedelta:
        return (self.fix.date if self.fix else self.cause.series.points[-1].revision.date) - self.cause.date


@dataclass(frozen=True)
class SeriesAnalysis:
    series: Series
    measured: tuple[Point, ...]  # the points on the branch that have a value, but for deep dips; levels index these
    levels: tuple[Level, ...]
    changes: tuple[SeriesChange, ...]
    regressions: tuple[Regression, ...]
    environment_changes: tuple[tuple[Revision, str], ...]
    jumps: tuple[SeriesChange, ...] = ()  # clear moves among the newest points, which only a search can confirm

    @property
    def level(self) -> Value | None:
        """Where it stands: the newest value if it is exact, else the end of its last level."""
        if self.changes and isinstance(self.changes[-1].after, Failure):
            return self.changes[-1].after
        if self.series.metric.noisy is False and self.measured:
            return self.measured[-1].value
        return self.levels[-1].last if self.levels else None
