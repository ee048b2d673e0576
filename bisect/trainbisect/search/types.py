"""What a search is given and what it returns. Revisions are positions: 0 is the good end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import Measurement, TimingGroup, WorkerId
from trainbisect.values.metric import Value, is_number
from trainbisect.values.options import VerdictOptions
from trainbisect.values.progress import Progress
from trainbisect.values.records.search import FailureCounts, Verdict

Positions = tuple[int, int]  # two revisions, the earlier first
Prior = Sequence[float] | None  # a weight for each candidate culprit, which only steers


@dataclass(frozen=True)
class Reading:
    position: int
    value: Value
    # A machine's speed wanders with the distance between runs, and is unknown again in another group.
    group: TimingGroup = Measurement.timing_group
    run: int = 0
    drawn_against: int | None = None  # in a randomised run, the other position between which a coin chose
    evidence: Evidence = Evidence.FULL
    mirrored: float | None = None  # what the same pair of runs gives for the other revision, as in Partner

    @property
    def is_in_turns(self) -> bool:
        return bool(self.group.partners)

    def fits_model_of(self, in_turns: bool) -> bool:
        """Numbers from pairs and from runs in a row differ too much in noise for one model. Failures go with both."""
        return self.is_in_turns == in_turns or not is_number(self.value)

    def with_mirror_at(self, position: int | None) -> list["Reading"]:
        """The first pair of two revisions tells the level of both. No coin chose the second reading."""
        own = replace(self, mirrored=None)
        if self.mirrored is None or position is None:
            return [own]
        return [own, replace(own, position=position, value=self.mirrored, drawn_against=None)]

    @property
    def randomised_between(self) -> Positions | None:
        """The two revisions that this run can prove to differ."""
        if (other := self.drawn_against) is None or self.evidence is Evidence.HINT:
            return None
        return min(self.position, other), max(self.position, other)


class Request(NamedTuple):
    worker: WorkerId
    position: int
    drawn_against: int | None = None  # as in Reading
    evidence: Evidence = Evidence.FULL  # the least that will do


class ReadingSource(Protocol):
    """Where a search gets its readings."""

    def workers(self, timed: bool) -> Sequence[WorkerId]:
        """Those that are not lost, the lead first. For `timed` runs, no two of them share a device."""

    def measure(self, requests: Sequence[Request]) -> Sequence[Reading]:
        """All at once, or none after an interrupt. Only a reading's group tells where it was made."""

    def tell(self, progress: Progress) -> None: ...

    def say(self, message: str) -> None: ...

    def drop_hints(self, reason: str) -> None:
        """The search will ask only for full evidence from now on."""

    @property
    def why_no_more(self) -> str:
        """What to tell the user if the runs end before the search does."""


@dataclass(frozen=True)
class Settings:
    confidence: float = VerdictOptions.confidence
    # The smallest relative change worth finding. None: as little as the noise allows, and at most 5%.
    min_effect: float | None = None
    max_measurements: int = 600
    noisy: bool | None = None  # as in Metric
    noise: float | None = None  # the relative spread of one run, where an earlier search has shown it
    lost_bets: int = 0  # on suspects of the same search, with runs of another length
    seed: str = ""  # of the coin that orders the runs


@dataclass(frozen=True)
class Step:
    """One change. It is pinned down when it has a single suspect and is `settled`."""

    suspects: tuple[int, ...]  # each could be the first position with the new value; ascending
    before: Value
    after: Value
    confidence: float  # that the change lies among the suspects
    settled: bool  # located, and proved with randomised runs, at the confidence asked for
    share: float | None = None  # of the gap between the ends
    gradual: bool = False
    failures: tuple[FailureCounts, FailureCounts] | None = None  # before and after, where only some runs fail
    likeliest: int | None = None  # of the suspects, where the search stopped before its proof

    @property
    def values(self) -> tuple[Value, Value]:
        return self.before, self.after

    @property
    def sides(self) -> Positions:
        return self.suspects[0] - 1, self.suspects[-1]

    def moved_by(self, offset: int) -> "Step":
        """In the positions of a longer range, of which the searched one is a part."""
        likeliest = None if self.likeliest is None else self.likeliest + offset
        return replace(self, suspects=tuple(at + offset for at in self.suspects), likeliest=likeliest)


@dataclass(frozen=True)
class MetricResult:
    verdict: Verdict
    steps: tuple[Step, ...] = ()  # in history order
    ruled_out: float | None = None
    noise: float | None = None
    reason: str = ""  # why it is inconclusive, in a user's words
    notes: tuple[str, ...] = ()  # what was seen and set aside
