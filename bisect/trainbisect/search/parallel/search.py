"""A search on one worker or many.

While several workers are free, they measure in rounds. Rounds only supply readings: the ordinary search then gives the
verdict, on the first worker, which is called the lead.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from trainbisect.search.drawn.coin import shuffled
from trainbisect.search.equality import same
from trainbisect.search.locate import locate
from trainbisect.search.parallel.hosts import disagreeing_hosts, repeats
from trainbisect.search.parallel.preview import Preview
from trainbisect.search.types import MetricResult, Prior, Reading, Settings, Step
from trainbisect.values.budget import Budget
from trainbisect.values.measurement import WorkerId
from trainbisect.values.metric import FINITE, Value, finite, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict

# A confirmation starts again when its worker is lost or its hosts disagree. After this many, it gives up.
_ATTEMPTS = 4
_SHORTEST_FOR_MANY_HOSTS = 4  # in a shorter range, checking that hosts agree costs more than they save


class Request(NamedTuple):
    worker: WorkerId
    position: int
    drawn_against: int | None = None  # as in Reading


class ReadingSource(Protocol):
    def workers(self, timed: bool) -> Sequence[WorkerId]:
        """Those that are not lost, the lead first. For `timed` runs, no two of them share a device."""

    def measure(self, requests: Sequence[Request]) -> Sequence[Reading]:
        """All at once. A run moves when its host is lost, so only a reading's group tells where it was made."""

    def tell(self, progress: Progress) -> None: ...

    def say(self, message: str) -> None: ...


class ParallelSearch:
    def __init__(
        self, length: int, source: ReadingSource, settings: Settings, known: Sequence[Reading], prior: Prior
    ) -> None:
        self._length, self._source, self._given, self._prior = length, source, settings, prior
        self._readings = list(known)
        self._budget = Budget(settings.max_measurements)
        self._said: set[str] = set()

    def locate(self) -> MetricResult:
        for _ in range(_ATTEMPTS):
            self._run_rounds()
            start, excluded = len(self._readings), self._excluded_hosts()
            result = locate(
                self._length, self._measure_alone, self._settings, self._usable(), self._prior, self._source.tell
            )
            moved = len({each.group.worker for each in self._readings[start:] if each.group.call}) > 1
            apart = [step for step in result.steps if step.settled and not self._seen_by_one(step)]
            if not (apart or (moved and result.steps) or excluded != self._excluded_hosts()):
                return result
            lead = self._source.workers(timed=True)[0]
            lacking = [at for step in apart for at in _sides(step) if lead not in self._workers_at(at)]
            for position in lacking[: self._budget.left]:
                self._measure_alone(position)
        steps = tuple(replace(step, settled=False) for step in result.steps)
        reason = result.reason or "no one worker could confirm it"
        return replace(result, verdict=Verdict.INCONCLUSIVE, steps=steps, ruled_out=None, reason=reason)

    def _run_rounds(self) -> None:
        patience: int | None = None
        # Rounds trade runs for time. Half of the budget stays with the search that spends it best.
        for_rounds = self._budget.limit - self._budget.limit // 2
        while len(workers := self._free_workers()[: self._budget.left_of(for_rounds)]) > 1:
            preview = Preview(self._length, self._settings, self._usable(), self._prior)
            if preview.wanted is None:
                return
            if self._is_exact or self._differ_in_kind:
                requests = self._calibration(workers) or self._for_repeating_values(preview, workers)
            elif preview.progress.phase is Phase.COMPARING_ENDS and preview.wanted in (0, self._length):
                requests = [Request(worker, self._next_end(worker)) for worker in workers]
            elif preview.progress.phase is Phase.NARROWING and patience != 0:
                # As many rounds as one worker would need runs. Beyond that, there is no single step to close in on.
                patience = (patience or preview.progress.runs_left) - 1
                positions = preview.quantiles(len(workers))
                # A timing counts only against others of its worker, so each worker gets early and late ones in turn.
                turn = patience * (len(workers) // 2) + patience // 2 * (len(workers) > 2)
                requests = [Request(each, positions[(n + turn) % len(workers)]) for n, each in enumerate(workers)]
            else:
                return
            runs_left = -(-preview.progress.runs_left // len(requests).bit_length())
            self._source.tell(replace(preview.progress, runs_left=runs_left))
            self._measure(requests)

    @property
    def _is_exact(self) -> bool:
        return self._given.noisy is not True and repeats(self._readings)

    @property
    def _differ_in_kind(self) -> bool:
        """Whether an end has only ever failed, or given no finite number, on the lead's host."""
        lead = self._source.workers(timed=True)[0].host
        own = [each for each in self._readings if each.group.worker.host == lead] or self._readings
        ends = ([each.value for each in own if each.position == end] for end in (0, self._length))
        return any(values and not finite(values) for values in ends)

    @property
    def _settings(self) -> Settings:
        # The search finds out by itself that a value varies, unless the readings that show it have been left out.
        hidden_noise = not self._is_exact and repeats(self._usable())
        return replace(self._given, max_measurements=self._budget.left, noisy=hidden_noise or self._given.noisy)

    def _excluded_hosts(self) -> set[str]:
        exact, by_kind = self._is_exact, self._differ_in_kind

        def agree(position: int, one: Value, other: Value) -> bool:
            if kind_of(one) != kind_of(other):  # in the middle, a stray failure only rules that revision out
                return not by_kind and position not in (0, self._length)
            return not exact or same(one, other)

        return disagreeing_hosts(self._readings, self._source.workers(timed=True)[0].host, agree)

    def _free_workers(self) -> list[WorkerId]:
        workers, excluded = self._source.workers(timed=not self._is_exact), self._excluded_hosts()
        if len(workers) < len(self._source.workers(timed=False)):
            self._say(f"timed runs never share a device, so this metric is measured {len(workers)} at a time")
        if self._is_exact and self._length < _SHORTEST_FOR_MANY_HOSTS:
            return [worker for worker in workers if worker.host == workers[0].host]
        for host in sorted(excluded) if self._has_repeated(workers[0].host) else ():
            self._say(f"{host} gives other values than {workers[0].host} for the same revision; going on without it")
        return [worker for worker in workers if worker.host not in excluded]

    def _has_repeated(self, host: str) -> bool:
        """Whether the host has run one revision twice. Until then, a difference between hosts may be noise."""
        positions = [each.position for each in self._readings if each.group.worker.host == host]
        return self._given.noisy is not None or len(set(positions)) < len(positions)

    def _usable(self) -> list[Reading]:
        excluded, exact = self._excluded_hosts(), self._is_exact
        return [
            each
            for each in self._readings
            if each.group.worker.host not in excluded and (exact or not each.group.crowded)
        ]

    def _calibration(self, workers: Sequence[WorkerId]) -> list[Request]:
        """The runs that check whether hosts agree before they share a range: each measures the same end."""
        numbers = [each for each in self._readings if each.position == self._length and kind_of(each.value) == FINITE]
        end = self._length if numbers else 0
        done = {each.group.worker.host for each in self._readings if each.position == end}
        firsts = {worker.host: worker for worker in reversed(workers)}
        if len(firsts) < 2 or firsts.keys() <= done:
            return []
        return [Request(worker, end) for host, worker in firsts.items() if host not in done or worker is workers[0]]

    def _for_repeating_values(self, preview: Preview, workers: Sequence[WorkerId]) -> list[Request]:
        if preview.wanted_pair is None:
            return self._assigned(preview.cuts(len(workers)), workers)
        # Which worker makes a drawn run must not depend on how the coin fell.
        draws = preview.draws(min(len(workers), max(1, preview.progress.runs_left)))
        return [Request(worker, *draw) for worker, draw in zip(workers, draws, strict=False)]

    def _assigned(self, positions: Sequence[int], workers: Sequence[WorkerId]) -> list[Request]:
        """Give each position a worker. A repeat goes to one that has run the step's other side, and so sees both."""
        seen = {(each.group.worker, each.position) for each in self._readings}
        values = {each.position: each.value for each in self._usable()}
        free, requests = list(range(len(workers))), []
        for at in sorted(positions, key=lambda at: at not in values):
            across = [to for to in (at - 1, at + 1) if {at, to} <= values.keys() and not same(values[at], values[to])]
            merits = [(any((workers[i], to) in seen for to in across), (workers[i], at) not in seen) for i in free]
            requests.append(Request(workers[free.pop(merits.index(max(merits)))], at))
        return requests

    def _next_end(self, worker: WorkerId) -> int:
        ends = [each.position for each in self._usable() if each.group.worker == worker]
        ends = [position for position in ends if position in (0, self._length)]
        return shuffled(f"{self._given.seed} {worker.number}", 0, self._length, len(ends))

    def _seen_by_one(self, step: Step) -> bool:
        before, after = map(self._workers_at, _sides(step))
        return bool(before & after)

    def _workers_at(self, position: int) -> set[WorkerId]:
        return {each.group.worker for each in self._usable() if each.position == position}

    def _measure_alone(self, position: int, drawn_against: int | None = None) -> Reading:
        return self._measure([Request(self._source.workers(timed=True)[0], position, drawn_against)])[0]

    def _measure(self, requests: Sequence[Request]) -> Sequence[Reading]:
        self._budget.spend(len(requests))
        readings = self._source.measure(requests)
        self._readings += readings
        return readings

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._source.say(message)


def _sides(step: Step) -> tuple[int, int]:
    return step.suspects[0] - 1, step.suspects[-1]
