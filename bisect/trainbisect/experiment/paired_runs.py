"""`compare` with several workers: each runs the base and then the head, or the reverse, on its own device."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from trainbisect.executors.executor import Executor
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Side
from trainbisect.search.parallel.hosts import seat_of
from trainbisect.search.runs import interleaved
from trainbisect.values.measurement import Measurement

Result = TypeVar("Result")


def in_pairs(
    experiment: Experiment,
    executor: Executor,
    sides: tuple[Side, Side],
    most_measurements: int,
    judge: Callable[[Callable[[int], Measurement], int], Result],
) -> Result:
    """`judge` gets the source of each side's runs, and how many it may take. They all come from one host."""
    while True:
        budget = max(0, most_measurements - len(experiment.measurements))
        try:
            return judge(_Pairs(experiment, executor, sides, budget).next, budget - budget % 2)
        except _HostLost:
            experiment.observer.say("values from two hosts are never compared, so the comparison starts again")


class _HostLost(Exception):
    pass


class _Pairs:
    def __init__(self, experiment: Experiment, executor: Executor, sides: tuple[Side, Side], budget: int) -> None:
        self._experiment, self._executor, self._sides, self._budget = experiment, executor, sides, budget
        self._host = executor.workers()[0].seat.host
        self._waiting: tuple[deque[Measurement], deque[Measurement]] = (deque(), deque())
        self._turn = 0

    def next(self, side: int) -> Measurement:
        if not self._waiting[side]:
            self._run_pairs()
        return self._waiting[side].popleft()

    def _run_pairs(self) -> None:
        workers = self._executor.neighbours(timed=True)[: max(1, self._budget // 2)]
        for _ in range(2):
            index = interleaved(0, 1, self._turn)
            side = self._sides[index]
            runs = self._experiment.measure_at_once([(worker, side.revision, side.choice) for worker in workers])
            if any(run.sitting and seat_of(run.sitting).host != self._host for run in runs):
                raise _HostLost
            self._waiting[index].extend(runs)
            self._budget -= len(runs)
            self._turn += 1
