"""Supplies a comparison with runs. Each worker runs one side and then the other, on its own device."""

from collections import deque
from collections.abc import Sequence

from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.pairs import Pair
from trainbisect.search.runs import interleaved
from trainbisect.values.measurement import Measurement


class HostLost(Exception):
    """The runs moved to another host, whose values cannot be compared with the earlier ones."""


class PairedRuns:
    def __init__(self, experiment: Experiment, pair: Pair, ready: Sequence[Sequence[Measurement]]) -> None:
        """`ready` holds earlier runs of both sides. They come first, if one worker made them in these environments."""
        self._experiment, self._pair = experiment, pair
        self._host = experiment.executor.lead.id.host
        keys = [side.choice.environment.key for side in pair]
        usable = [
            runs
            for runs in ready
            if [run.environment for run in runs] == keys and len({run.timing_group.worker for run in runs}) == 1
        ]
        self._waiting = [deque(runs[side] for runs in usable) for side in (0, 1)]
        self._turn = 2 * len(usable)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting))

    def next(self, side: int) -> Measurement:
        """0 is the side before, and 1 the side after."""
        if not self._waiting[side]:
            self._run_both_sides()
        return self._waiting[side].popleft()

    def _run_both_sides(self) -> None:
        experiment = self._experiment
        workers = experiment.executor.on_one_host(timed=True)[: max(1, experiment.budget.left // 2)]
        for _ in self._pair:
            index = interleaved(0, 1, self._turn)
            side = self._pair[index]
            runs = experiment.measure_at_once([RunRequest(worker, side.revision, side.choice) for worker in workers])
            if any(run.timing_group.call and run.timing_group.worker.host != self._host for run in runs):
                raise HostLost
            self._waiting[index].extend(runs)
            self._turn += 1
