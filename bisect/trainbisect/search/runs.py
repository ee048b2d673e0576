"""Makes the runs that a search asks for, on one worker or many, and decides which readings it may go by."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.equality import same
from trainbisect.search.hosts import calibration, disagreeing_hosts
from trainbisect.search.risk import shuffled, toss
from trainbisect.search.table import Table
from trainbisect.search.thresholds import RUNS_PER_FAILURE
from trainbisect.search.types import Positions, Prior, Reading, ReadingSource, Request, Settings
from trainbisect.values.budget import Budget
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import WorkerId
from trainbisect.values.metric import Value, is_broken, is_number, kind_of
from trainbisect.values.progress import Progress

_SHORTEST_FOR_MANY_HOSTS = 4  # in a shorter range, checking that hosts agree costs more than they save


class Runs:
    """`table` is replaced whenever readings are left out of it."""

    def __init__(
        self, length: int, source: ReadingSource, settings: Settings, known: Sequence[Reading], prior: Prior
    ) -> None:
        self.settings, self.budget = settings, Budget(settings.max_measurements)
        self.table = Table(length, (), prior)
        self.has_hints = False  # whether the table holds any reading that is less than full evidence
        self.stopped = ""  # why no more runs can be made
        self._source, self._prior = source, prior
        self._all = Table(length)  # also those of other hosts and of crowded devices
        self._least = Evidence.HINT
        self._hosts: set[str] = set()
        self._left_out: tuple[frozenset[str], bool] = frozenset(), False  # hosts, and whether crowded runs are
        self._in_turns: bool | None = None  # as the latest number was taken
        self._turns: Counter[tuple[Positions, WorkerId | None]] = Counter()
        self._said: set[str] = set()
        self._keep([reading for reading in known if 0 <= reading.position <= length])

    @property
    def is_noisy(self) -> bool:
        return bool(self.settings.noisy) or self._all.varies

    @property
    def width(self) -> int:
        """How many runs can be made at once."""
        return len(self._workers())

    def at(self, positions: Sequence[int], evidence: Evidence) -> list[Request]:
        return [Request(*each, None, evidence) for each in zip(self._workers(), positions, strict=False)]

    def in_turn(self, pair: Positions, evidence: Evidence, count: int = 1) -> list[Request]:
        """Each worker runs the two in turn, since a timing counts only against others of its own."""
        workers = self._workers()[:count]
        turns = [(f"{self.settings.seed} {each.number}", self._turns[pair, each]) for each in workers]
        self._turns.update((pair, worker) for worker in workers)
        return self.at([shuffled(seed, *pair, turn) for seed, turn in turns], evidence)

    def randomised(self, pair: Positions, evidence: Evidence, count: int) -> list[Request]:
        """A coin chooses between the two for each run. Nothing else about the run depends on the coin."""
        tosses = (toss(self.settings.seed, *pair, self._turns[pair, None] + ahead) for ahead in range(count))
        return [Request(each, at, sum(pair) - at, evidence) for each, at in zip(self._workers(), tosses, strict=False)]

    def drop_hints(self, reason: str) -> None:
        """Go on with full evidence alone."""
        kept = [reading for reading in self._all.readings if reading.evidence is Evidence.FULL]
        self._least, self.has_hints = Evidence.FULL, False
        self._all, self.table = Table(self._all.length), Table(self._all.length, (), self._prior)
        self._source.drop_hints(reason)
        self._add(kept)

    def make(self, requests: Sequence[Request], progress: Progress) -> bool:
        """Returns whether any could be made."""
        if len(requests) > 1 and not self.is_noisy:
            requests = calibration(self._all.readings, self._workers(), self.table.ends) or requests
        requests = [each._replace(evidence=max(each.evidence, self._least)) for each in requests[: self.budget.left]]
        readings: Sequence[Reading] = ()
        if requests and not self.stopped:
            runs_left = min(-(-progress.runs_left // len(requests).bit_length()), self.budget.left)
            self._source.tell(replace(progress, runs_left=max(1, runs_left)))
            self.budget.spend(len(requests))
            readings = self._source.measure(requests)
        if not readings:
            self.stopped = self.stopped or self._source.why_no_more
            return False
        self._keep(readings)
        if unchecked := self._new_failure(readings):
            self.make([Request(requests[0].worker, unchecked.position)], progress)
        return True

    def _new_failure(self, readings: Sequence[Reading]) -> Reading | None:
        """A hint that failed as no full run has, and so perhaps only because it is a hint."""
        if not self.has_hints or not (failed := [each for each in readings if is_broken(each.value)]):
            return None
        seen = {kind_of(each.value) for each in self._all.readings if each.evidence is Evidence.FULL}
        return next((each for each in failed if kind_of(each.value) not in seen), None)

    def _keep(self, readings: Sequence[Reading]) -> None:
        self._turns.update((pair, None) for each in readings if (pair := each.randomised_between))
        self._add(readings)
        if self.has_hints and any(map(self._is_contradicted, readings)):
            self.drop_hints("two runs of one revision disagree")

    def _is_contradicted(self, new: Reading) -> bool:
        """Whether it disagrees with another run of its revision, where one of the two is less than full evidence."""
        return any(
            not self._agree(old.value, new.value, new.position)
            for old in self._all.readings
            if (old.position, old.group.worker.host) == (new.position, new.group.worker.host)
            and min(old.evidence, new.evidence) < Evidence.FULL
        )

    def _agree(self, first: Value, second: Value, position: int) -> bool:
        """A failure may come and go in hints if it does so in full runs: an end's, until the revision has enough."""
        kinds = {kind_of(first), kind_of(second)}
        if len(kinds) == 1:
            return bool(self.settings.noisy) or same(first, second)
        places = self._all.ends if len(self._full_kinds(position)) < RUNS_PER_FAILURE else (position,)
        return any(kinds.issubset(self._full_kinds(at)) for at in places)

    def _full_kinds(self, position: int) -> list[str]:
        there = (each for each in self._all.readings if each.position == position)
        return [kind_of(each.value) for each in there if each.evidence is Evidence.FULL]

    def _add(self, readings: Sequence[Reading]) -> None:
        for reading in readings:
            self._all.add(reading)
            self._hosts.add(reading.group.worker.host)
            self.has_hints |= reading.evidence < Evidence.FULL
        hosts: frozenset[str] = frozenset()
        if len(self._hosts) > 1:
            lead = self._source.workers(timed=True)[0].host
            hosts = disagreeing_hosts(self._all.readings, lead, self.table.ends, self.is_noisy)
        crowded = self.is_noisy and any(each.group.crowded for each in self._all.readings)
        numbers = [reading for reading in readings if is_number(reading.value)]
        was_in_turns, self._in_turns = self._in_turns, numbers[-1].is_in_turns if numbers else self._in_turns
        if self._left_out != (hosts, crowded) or was_in_turns not in (None, self._in_turns):
            self._left_out, readings = (hosts, crowded), self._all.readings
            self.table = Table(self._all.length, (), self._prior)
        for reading in readings:
            is_alike = reading.fits_model_of(bool(self._in_turns))
            if is_alike and reading.group.worker.host not in hosts and not (crowded and reading.group.crowded):
                self.table.add(reading)

    def _workers(self) -> Sequence[WorkerId]:
        workers = self._source.workers(timed=self.is_noisy)
        # Several workers trade runs for time. Half of the budget stays with one, which spends it best.
        for_many = self.budget.left_of(self.budget.limit - self.budget.limit // 2)
        if len(workers) < len(self._source.workers(timed=False)):
            self._say(f"timed runs never share a device, so this metric is measured {len(workers)} at a time")
        lead, others = workers[0].host, self._left_out[0]
        if not self.is_noisy and self.table.length < _SHORTEST_FOR_MANY_HOSTS:
            others = frozenset(worker.host for worker in workers) - {lead}
        elif others and self._has_repeated(lead):
            for host in sorted(others):
                self._say(f"{host} gives other values than {lead} for the same revision; going on without it")
        return [worker for worker in workers if worker.host not in others][: max(1, for_many)]

    def _has_repeated(self, host: str) -> bool:
        """Whether the host has run one revision twice. Until then, a difference between hosts may be noise."""
        positions = [each.position for each in self._all.readings if each.group.worker.host == host]
        return self.settings.noisy is not None or len(set(positions)) < len(positions)

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._source.say(message)
