"""What `compare` concludes: how each metric differs between a base and a head revision."""

from dataclasses import dataclass
from enum import Enum

from trainbisect.values.change import Outcome
from trainbisect.values.measurement import Environment, Machine
from trainbisect.values.metric import Metric, Value
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    base: Value
    head: Value
    change: float | None  # (head - base) / |base|; None where a side is no finite number, or the base is zero
    interval: tuple[float, float] | None  # of the change; a single point for a metric that repeats exactly
    outcome: Outcome
    runs: int  # of both sides together
    reason: str = ""  # why it is unclear, in a user's words
    for_noise: bool = False  # it is unclear only because its values scatter
    is_proved_worse: bool = False  # though not beyond its tolerance
    ruled_out: float | None = None  # where it passed with only this worsening ruled out, which is above its tolerance


class GateVerdict(Enum):
    NO_REGRESSION = "no-regression"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class ComparisonRecord:
    history: str
    workload: str
    base: Revision
    head: Revision
    comparisons: tuple[Comparison, ...]
    confidence: float  # of each interval
    measurements: int
    seconds: float
    machine: Machine
    environments: tuple[Environment, ...]  # one, or else the base's and the head's
    command: str  # repeats the comparison, quoted for a shell
    notes: tuple[str, ...] = ()
    search: SearchRecord | None = None  # with --find, after a regression
    uncommitted: tuple[str, ...] = ()  # files that the user has edited on top of one side, which were not compared
    # Where no metric that the script printed was judged: those that were read from it, which may be none.
    passed_over: tuple[str, ...] | None = None
    chosen_params: tuple[str, ...] = ()  # as NAME=VALUE: those whose other values were left out, unasked
    interrupted: bool = False  # it, or its search, holds what was known by then
    device: str | None = None  # as in SearchRecord
    untried: tuple[str, ...] = ()  # why the runs cannot show that the change is harmless, in a user's words
    steps: int | None = None  # as in SearchRecord
    pairs: int = 0  # how many of the measurements were pairs of runs that took turns

    @property
    def verdict(self) -> GateVerdict:
        if any(map(is_regression, self.comparisons)):
            return GateVerdict.REGRESSION
        is_unsettled = self.interrupted or self.untried or any(map(is_open, self.comparisons))
        return GateVerdict.INCONCLUSIVE if is_unsettled else GateVerdict.NO_REGRESSION

    @property
    def is_only_noise(self) -> bool:
        """Whether it is inconclusive, and for no other reason. Only such a gate may be let through."""
        has_other_cause = self.interrupted or self.untried or any(map(is_uncompared, self.comparisons))
        return self.verdict is GateVerdict.INCONCLUSIVE and not has_other_cause


def is_regression(comparison: Comparison) -> bool:
    """A crash or a NaN counts in any metric, a worse number only in one that has a tolerance."""
    is_gated = comparison.metric.tolerance is not None
    return comparison.outcome is Outcome.BROKEN or (is_gated and comparison.outcome is Outcome.WORSE)


def is_improvement(comparison: Comparison) -> bool:
    return comparison.metric.tolerance is not None and comparison.outcome in (Outcome.BETTER, Outcome.FIXED)


def is_open(comparison: Comparison) -> bool:
    return comparison.metric.tolerance is not None and comparison.outcome in (Outcome.UNCLEAR, Outcome.CHANGED)


def is_uncompared(comparison: Comparison) -> bool:
    return is_open(comparison) and not comparison.for_noise
