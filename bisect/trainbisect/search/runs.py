"""The readings of one search: its budget, and the way around revisions that cannot be measured."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

import numpy as np

from trainbisect.search.drawn.coin import shuffled, toss
from trainbisect.search.noisy.kalman import Floats
from trainbisect.search.types import Measure, Prior, Reading, Settings
from trainbisect.values.budget import OUT_OF_RUNS, Budget
from trainbisect.values.metric import Failure, Value
from trainbisect.values.progress import Progress

# Half of the prior stays uniform, so a misleading one costs a single extra halving.
_UNIFORM_SHARE = 0.5
# A revision that worked and then fails this often in a row is broken: a 50% flake does so once in 4,000 tries.
_FAILURES_IN_A_ROW = 12
# After this many broken revisions in one stretch, the untried ones between them are taken to be broken too.
_MOST_BROKEN = 24
# Up to this many revisions that hide a culprit get a second try, in case they failed by chance.
_MOST_RETRIED = 8

STOPPED_WORKING = "a revision that worked at first then failed on every run"


class SearchStopped(Exception):
    """The search must stop where it stands. The message is for the user."""


class Runs:
    def __init__(
        self,
        length: int,
        measure: Measure,
        settings: Settings,
        known: Sequence[Reading],
        prior: Prior,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self.length = length
        self.readings: list[Reading] = []
        self.budget = Budget(settings.max_measurements)
        self.stopped = ""  # why, once the search could not go on
        # Which values are evidence. Each kind of search sets this; the others mark a revision as broken.
        self.counts: Callable[[Value], bool] = lambda value: not isinstance(value, Failure)
        self.weights = _weights(length, prior)  # of candidate culprit i + 1
        self._cumulative = np.concatenate([[0.0], np.cumsum(self.weights)])
        self.confirmed: set[tuple[int, int]] = set()  # the pairs that drawn runs have shown to differ
        # Grows when an earlier kind of search has bet on runs that the present one may bet on too.
        self.lost_bets = settings.lost_bets
        self._seed = settings.seed
        self._drawn: dict[tuple[int, int], list[Reading]] = {}  # by pair, in the order of their first runs
        self._measure = measure
        self._on_progress = on_progress
        self._values: dict[int, list[Value]] = defaultdict(list)
        for reading in known:
            if 0 <= reading.position <= length:
                self._keep(reading)

    def take(self, position: int, progress: Progress, drawn_against: int | None = None) -> Reading:
        if not self.budget.left:
            raise self.stop(OUT_OF_RUNS)
        if self._on_progress:
            runs_left = min(progress.runs_left, self.budget.left)
            self._on_progress(Progress(progress.phase, progress.suspects, runs_left))
        self.budget.spend()
        reading = self._measure(position, drawn_against)
        self._keep(reading)
        return reading

    def draw(self, low: int, high: int, progress: Progress) -> Reading:
        """Run whichever of the two the coin says."""
        position = self.next_drawn(low, high)
        return self.take(position, progress, low + high - position)

    def next_drawn(self, low: int, high: int, ahead: int = 0) -> int:
        return toss(self._seed, low, high, len(self.drawn(low, high)) + ahead)

    def drawn(self, low: int, high: int) -> list[Reading]:
        return self._drawn.get((low, high), [])

    def in_turn(self, first: int, second: int, turn: int) -> int:
        """Which of the two to run, where the runs only steer."""
        return shuffled(self._seed, first, second, turn)

    def bets_before(self, low: int, high: int) -> int:
        """How many suspects were tried in vain before this pair. Each has used up some of the risk of a wrong blame."""
        earlier = takewhile(lambda pair: pair != (low, high), self._drawn)
        return self.lost_bets + len(set(earlier) - self.confirmed - {(0, self.length)})

    def stop(self, reason: str) -> SearchStopped:
        self.stopped = self.stopped or reason
        return SearchStopped(reason)

    def all_at(self, position: int) -> list[Value]:
        return self._values.get(position, [])

    def counted_at(self, position: int) -> list[Value]:
        return [value for value in self.all_at(position) if self.counts(value)]

    def is_broken(self, position: int) -> bool:
        latest = self.all_at(position)[-_FAILURES_IN_A_ROW:]
        return bool(latest) and not any(map(self.counts, reversed(latest)))

    def working(self, low: int, high: int) -> list[int]:
        """The measured positions from `low` to `high` that are not broken."""
        return sorted(at for at in self._values if low <= at <= high and not self.is_broken(at))

    def broken(self, low: int, high: int) -> list[int]:
        return sorted(at for at in self._values if low <= at <= high and self.is_broken(at))

    def probe(self, low: int, high: int) -> int | None:
        """What to try between two neighbouring working positions; None when nothing there can be measured."""
        broken = self.broken(low + 1, high - 1)
        stretches = list(pairwise([low, *broken, high]))
        if len(broken) >= _MOST_BROKEN:
            stretches = [stretches[0], stretches[-1]]
        if untried := [(start, end) for start, end in stretches if end - start > 1]:
            return self._middle(*max(untried, key=lambda ends: self._cumulative[ends[1]] - self._cumulative[ends[0]]))
        if len(broken) > _MOST_RETRIED:
            return None
        return next((at for at in broken if len(self.all_at(at)) == 1 and _may_be_chance(self.all_at(at)[0])), None)

    def _middle(self, low: int, high: int) -> int:
        half = (self._cumulative[low] + self._cumulative[high]) / 2
        return low + 1 + int(np.abs(self._cumulative[low + 1 : high] - half).argmin())

    def _keep(self, reading: Reading) -> None:
        self.readings.append(reading)
        self._values[reading.position].append(reading.value)
        if pair := reading.drawn_between:
            self._drawn.setdefault(pair, []).append(reading)


def _may_be_chance(value: Value) -> bool:
    return not isinstance(value, Failure) or value.is_evidence


def _weights(length: int, prior: Prior) -> Floats:
    uniform = np.full(length, 1 / length)
    if prior is None:
        return uniform
    given = np.asarray(prior, dtype=float)
    if given.shape != (length,) or not np.isfinite(given).all() or given.min() < 0 or given.max() == 0:
        raise ValueError(f"a prior needs one positive weight for each of the {length} candidates")
    weights: Floats = _UNIFORM_SHARE * uniform + (1 - _UNIFORM_SHARE) * given / given.sum()
    return weights
