"""What a search is given and what it returns. Revisions are positions: 0 is the good end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trainbisect.values.measurement import Measurement, TimingGroup
from trainbisect.values.metric import Value
from trainbisect.values.options import VerdictOptions
from trainbisect.values.records.search import FailureCounts, Verdict


@dataclass(frozen=True)
class Reading:
    position: int
    value: Value
    # A machine's speed wanders with the distance between runs, and is unknown again in another group.
    group: TimingGroup = Measurement.timing_group
    run: int = 0
    drawn_against: int | None = None  # the other position, where a coin chose between two for this run

    @staticmethod
    def of(measurement: Measurement, metric: str, position: int, drawn_against: int | None = None) -> "Reading":
        return Reading(position, measurement.value(metric), measurement.timing_group, measurement.run, drawn_against)

    @property
    def drawn_between(self) -> tuple[int, int] | None:
        other = self.drawn_against
        return None if other is None else (min(self.position, other), max(self.position, other))


DEFAULT_MIN_EFFECT = 0.05  # for a noisy metric: smaller changes take hundreds of runs on a shared machine

Measure = Callable[[int, int | None], Reading]  # from a position, and the one that it was drawn against, if any
Prior = Sequence[float] | None  # a weight for each candidate culprit, which only steers


@dataclass(frozen=True)
class Settings:
    confidence: float = VerdictOptions.confidence
    # The smallest relative change worth finding. None: as little as the noise allows, and at most 5%.
    min_effect: float | None = None
    max_measurements: int = 600
    noisy: bool | None = None  # as in Metric
    seed: str = ""  # of the coin that orders the runs
    lost_bets: int = 0  # the suspects that an earlier search, with other runs, has tried in vain


@dataclass(frozen=True)
class Step:
    """One change. It is pinned down when it has a single suspect and is `settled`."""

    suspects: tuple[int, ...]  # each could be the first position with the new value; ascending
    before: Value
    after: Value
    confidence: float  # that the change lies among the suspects
    settled: bool  # located, and confirmed with drawn runs, at the confidence asked for
    share: float | None = None  # of the gap between the ends
    gradual: bool = False
    failures: tuple[FailureCounts, FailureCounts] | None = None  # before and after, where only some runs fail

    @property
    def values(self) -> tuple[Value, Value]:
        return self.before, self.after


@dataclass(frozen=True)
class MetricResult:
    verdict: Verdict
    steps: tuple[Step, ...] = ()  # in history order
    ruled_out: float | None = None
    noise: float | None = None
    reason: str = ""  # why it is inconclusive, in a user's words
    notes: tuple[str, ...] = ()  # what was seen and set aside
