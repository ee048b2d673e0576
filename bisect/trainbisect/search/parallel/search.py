"""A search with several workers. Their rounds only supply readings: the ordinary search gives the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from trainbisect.search.equality import same
from trainbisect.search.locate import locate
from trainbisect.search.parallel.hosts import WorkerId, dissenters, is_crowded, repeats, seat_of
from trainbisect.search.parallel.preview import Preview
from trainbisect.search.runs import interleaved
from trainbisect.search.types import COMPARING_ENDS, NARROWING, MetricResult, Progress, Reading, Settings, Step
from trainbisect.values.metric import FINITE, Value, finite, kind_of
from trainbisect.values.records.search import Verdict

Request = tuple[WorkerId, int]

# A confirmation starts again when its worker is lost or its hosts disagree. More often than this is not bad luck.
_ATTEMPTS = 4
_SHORTEST_FOR_MANY_HOSTS = 4  # in a shorter range, checking that hosts agree costs more than they save


class Team(Protocol):
    def seats(self, timed: bool) -> Sequence[WorkerId]:
        """The workers that are left, the lead first. For `timed` runs, no two of them share a device."""

    def measure(self, requests: Sequence[Request]) -> Sequence[Reading]:
        """All at once. A reading's sitting tells where it was really made."""

    def tell(self, progress: Progress) -> None: ...

    def say(self, message: str) -> None: ...


class ParallelSearch:
    def __init__(
        self, length: int, team: Team, settings: Settings, known: Sequence[Reading], prior: Sequence[float] | None
    ) -> None:
        self._length, self._team, self._given, self._prior = length, team, settings, prior
        self._readings = list(known)
        self._left = settings.max_measurements
        self._said: set[str] = set()

    def locate(self) -> MetricResult:
        for _ in range(_ATTEMPTS):
            self._run_rounds()
            start, benched = len(self._readings), self._benched()
            result = locate(
                self._length, self._measure_alone, self._settings, self._usable(), self._prior, self._team.tell
            )
            moved = len({seat_of(each.sitting) for each in self._readings[start:] if each.sitting}) > 1
            apart = [step for step in result.steps if step.settled and not self._seen_by_one(step)]
            if not (apart or (moved and result.steps) or benched != self._benched()):
                return result
            lead = self._team.seats(timed=True)[0]
            lacking = [at for step in apart for at in _sides(step) if lead not in self._seats_at(at)]
            for position in lacking[: self._left]:
                self._measure_alone(position)
        steps = tuple(replace(step, settled=False) for step in result.steps)
        reason = result.reason or "no one worker could confirm it"
        return replace(result, verdict=Verdict.INCONCLUSIVE, steps=steps, ruled_out=None, reason=reason)

    def _run_rounds(self) -> None:
        patience: int | None = None
        # Rounds trade runs for time. Half of the budget stays with the search that spends it best.
        while len(seats := self._seats()[: max(0, self._left - self._given.max_measurements // 2)]) > 1:
            preview = Preview(self._length, self._settings, self._usable(), self._prior)
            if preview.wanted is None:
                return
            if self._is_exact or self._differ_in_kind:
                requests = self._calibration(seats) or self._assigned(preview.cuts(len(seats)), seats)
            elif preview.progress.phase == COMPARING_ENDS and preview.wanted in (0, self._length):
                requests = [(seat, self._next_end(seat)) for seat in seats]
            elif preview.progress.phase == NARROWING and patience != 0:
                # As many rounds as one worker would need runs. Beyond that, there is no single step to close in on.
                patience = (patience or preview.progress.runs_left) - 1
                positions = preview.quantiles(len(seats))
                # A timing counts only against others of its seat, so each seat gets early and late ones in turn.
                turn = patience * (len(seats) // 2) + patience // 2 * (len(seats) > 2)
                requests = [(seat, positions[(index + turn) % len(seats)]) for index, seat in enumerate(seats)]
            else:
                return
            runs_left = -(-preview.progress.runs_left // len(requests).bit_length())
            self._team.tell(replace(preview.progress, runs_left=runs_left))
            self._measure(requests)

    @property
    def _is_exact(self) -> bool:
        return self._given.noisy is not True and repeats(self._readings)

    @property
    def _differ_in_kind(self) -> bool:
        """Whether an end has only ever failed, or given no finite number, on the lead's host."""
        lead = self._team.seats(timed=True)[0].host
        own = [each for each in self._readings if seat_of(each.sitting).host == lead] or self._readings
        ends = ([each.value for each in own if each.position == end] for end in (0, self._length))
        return any(values and not finite(values) for values in ends)

    @property
    def _settings(self) -> Settings:
        return replace(self._given, max_measurements=self._left, noisy=self._given.noisy if self._is_exact else True)

    def _benched(self) -> set[str]:
        exact, by_kind = self._is_exact, self._differ_in_kind

        def agree(position: int, one: Value, other: Value) -> bool:
            if kind_of(one) != kind_of(other):  # in the middle, a stray failure only rules that revision out
                return not by_kind and position not in (0, self._length)
            return not exact or same(one, other)

        return dissenters(self._readings, self._team.seats(timed=True)[0].host, agree)

    def _seats(self) -> list[WorkerId]:
        seats, benched = self._team.seats(timed=not self._is_exact), self._benched()
        if len(seats) < len(self._team.seats(timed=False)):
            self._say(f"timed runs never share a device, so this metric is measured {len(seats)} at a time")
        if self._is_exact and self._length < _SHORTEST_FOR_MANY_HOSTS:
            return [seat for seat in seats if seat.host == seats[0].host]
        for host in sorted(benched) if self._has_repeated(seats[0].host) else ():
            self._say(f"{host} gives other values than {seats[0].host} for the same revision; going on without it")
        return [seat for seat in seats if seat.host not in benched]

    def _has_repeated(self, host: str) -> bool:
        """Until then, what looks like a difference between hosts may be noise."""
        positions = [each.position for each in self._readings if seat_of(each.sitting).host == host]
        return self._given.noisy is not None or len(set(positions)) < len(positions)

    def _usable(self) -> list[Reading]:
        benched, exact, lead = self._benched(), self._is_exact, self._team.seats(timed=True)[0]
        usable = [
            each
            for each in self._readings
            if seat_of(each.sitting).host not in benched and (exact or not is_crowded(each.sitting))
        ]
        # The search takes the last sitting to be the one that goes on.
        return sorted(usable, key=lambda each: seat_of(each.sitting) == lead)

    def _calibration(self, seats: Sequence[WorkerId]) -> list[Request]:
        """Before hosts share a range, each measures one and the same end."""
        numbers = [each for each in self._readings if each.position == self._length and kind_of(each.value) == FINITE]
        end = self._length if numbers else 0
        done = {seat_of(each.sitting).host for each in self._readings if each.position == end}
        firsts = {seat.host: seat for seat in reversed(seats)}
        if len(firsts) < 2 or firsts.keys() <= done:
            return []
        return [(seat, end) for host, seat in firsts.items() if host not in done or seat is seats[0]]

    def _assigned(self, positions: Sequence[int], seats: Sequence[WorkerId]) -> list[Request]:
        """A repeat goes to a seat that has measured across the step, so that one seat sees both sides."""
        seen = {(seat_of(each.sitting), each.position) for each in self._readings}
        values = {each.position: each.value for each in self._usable()}
        free, requests = list(range(len(seats))), []
        for at in sorted(positions, key=lambda at: at not in values):
            across = [to for to in (at - 1, at + 1) if {at, to} <= values.keys() and not same(values[at], values[to])]
            merits = [(any((seats[i], to) in seen for to in across), (seats[i], at) not in seen) for i in free]
            requests.append((seats[free.pop(merits.index(max(merits)))], at))
        return requests

    def _next_end(self, seat: WorkerId) -> int:
        ends = [each.position for each in self._usable() if seat_of(each.sitting) == seat]
        ends = [position for position in ends if position in (0, self._length)]
        first = ends[0] if ends else self._length * (seat.worker % 2)
        return interleaved(first, self._length - first, len(ends))

    def _seen_by_one(self, step: Step) -> bool:
        before, after = map(self._seats_at, _sides(step))
        return bool(before & after)

    def _seats_at(self, position: int) -> set[WorkerId]:
        return {seat_of(each.sitting) for each in self._usable() if each.position == position}

    def _measure_alone(self, position: int) -> Reading:
        return self._measure([(self._team.seats(timed=True)[0], position)])[0]

    def _measure(self, requests: Sequence[Request]) -> Sequence[Reading]:
        self._left -= len(requests)
        readings = self._team.measure(requests)
        self._readings += readings
        return readings

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._team.say(message)


def _sides(step: Step) -> tuple[int, int]:
    return step.suspects[0] - 1, step.suspects[-1]
