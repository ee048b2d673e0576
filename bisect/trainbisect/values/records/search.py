"""What a search concludes, and the record that every report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from trainbisect.base.redaction import patch_has_secrets
from trainbisect.values.change import ChangeKind
from trainbisect.values.measurement import Environment, Machine, Measurement
from trainbisect.values.metric import Metric, Value
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.profile import Hunk
from trainbisect.values.records.reproduction import Reproduction
from trainbisect.values.revision import Revision


class Verdict(Enum):
    FOUND = "found"
    NO_CHANGE = "no-change"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Reversal:
    """The fewest hunks of a culprit that had to be undone, proved by running the culprit without exactly those."""

    hunks: tuple[Hunk, ...]
    patch: str  # undoes them, when applied to the culprit. Empty where it was stored, and held a secret
    value: Value  # of the metric, with the patch applied
    out_of: int  # hunks between the culprit and its parent

    @property
    def shareable_patch(self) -> str | None:
        """A patch with stars in it would not apply, so one that holds a secret goes only to the file of --patch."""
        return self.patch if self.patch and not patch_has_secrets(self.patch) else None


@dataclass(frozen=True)
class FailureCounts:
    failed: int
    runs: int

    @property
    def rate(self) -> float:
        return self.failed / max(self.runs, 1)

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs}"


@dataclass(frozen=True)
class Change:
    metric: str
    kind: ChangeKind
    before: Value
    after: Value
    culprit: Revision | None  # None unless one revision can be blamed
    suspects: tuple[Revision, ...]  # oldest first
    confidence: float  # that the change lies among the suspects
    share: float | None = None  # of the whole gap between the ends
    gradual: bool = False  # a slope across the suspects, not a step
    merge: Revision | None = None  # the merge that brought the culprit onto the first-parent line
    notes: tuple[str, ...] = ()
    reversal: Reversal | None = None  # None unless it was asked for and proved
    explanation: Explanation | None = None  # of the culprit against its parent
    failures: tuple[FailureCounts, FailureCounts] | None = None  # before and after, where only some runs fail
    reverted: tuple[Revision, ...] = ()  # others that moved the metric, but whose change did not last; see the notes
    unproved_hunks: tuple[Hunk, ...] = ()  # where no reversal was proved: the likeliest first
    likeliest: Revision | None = None  # of the suspects, where the search stopped before it had proved one

    @property
    def values(self) -> tuple[Value, Value]:
        return self.before, self.after


@dataclass(frozen=True)
class MetricOutcome:
    metric: Metric
    verdict: Verdict
    ruled_out: float | None = None  # with no change: the relative change that was excluded (0 when exact)
    noise: float | None = None  # relative spread of one run (0 when exact)
    reason: str = ""  # why it is inconclusive
    is_aside: bool = False  # nobody named it, and it stayed the same while another metric changed


@dataclass(frozen=True)
class SearchRecord:
    verdict: Verdict
    history: str  # the repository or package
    workload: str  # in words, such as "mlm, xla-cpu, fp16, tiny", or the user's command
    benchmark: str | None  # None for a user's command
    params: Mapping[str, str]  # the benchmark's
    good: Revision
    bad: Revision
    length: int  # revisions after the good end, up to and including the bad one
    # Each measured revision with its place in the range (the good end is 0; a merged branch has fractions).
    measured: tuple[tuple[float, Revision], ...]
    outcomes: tuple[MetricOutcome, ...]
    changes: tuple[Change, ...]  # in history order
    measurements: tuple[Measurement, ...]  # in the order used
    reused: int  # how many of them came from the journal
    seconds: float
    finished: datetime
    machine: Machine
    environments: tuple[Environment, ...]
    command: str  # repeats the search, quoted for a shell
    noun: str = ""  # what the revisions are, if neither commits nor releases
    next_command: str | None = None  # goes on from a release into its commits
    notes: tuple[str, ...] = ()
    # Runs that are only counted: those of trees with hunks undone, those of another length, and looks back.
    hunk_runs: int = 0
    hunk_runs_reused: int = 0
    # From `run --find`: the series that it was made for, so that it covers no step of an edited benchmark.
    benchmark_version: str | None = None
    env_name: str | None = None
    interrupted: bool = False  # it holds what was known by then
    device: str | None = None  # where the workload was seen to compute
    steps: int | None = None  # after which the deciding runs were ended; None for whole runs
    reproduction: Reproduction | None = None  # with --repro

    @property
    def runs_reused(self) -> int:
        return self.reused + self.hunk_runs_reused

    @property
    def runs_made(self) -> int:
        return len(self.measurements) + self.hunk_runs - self.runs_reused
