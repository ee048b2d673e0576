"""When warm starts are worth trying, and the cold runs that must bear them out."""

from collections.abc import Callable, Sequence

from trainbisect.blame.readings import Readings
from trainbisect.experiment.experiment import Experiment
from trainbisect.search.noisy.agreement import agree, are_level
from trainbisect.search.parallel.search import Request
from trainbisect.values.measurement import Measurement, WarmStart
from trainbisect.values.metric import is_number
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.revision import Revision

# In a quicker run there is little to save, and in a slower one imports are a small part.
_QUICKEST_SECONDS, _SLOWEST_SECONDS = 0.5, 120.0
# A forked child can hang on a lock that another thread held. It should be quicker than a cold run, so this is generous.
_TIMEOUT_IN_COLD_RUNS = 4
_LEAST_TIMEOUT_SECONDS = 15.0  # a busy machine can stall any run for a few
_MOST_COLD_RUNS = 4  # of each side, before cold and warm runs are taken to differ
_UNKNOWN_NOISE = 0.15  # until the runs have shown it
NO_CHANGE_IS_COLD = "warm runs show no regression, but only cold runs can rule one out"


class GoCold(Exception):
    """Warm runs cannot be made, or cannot be believed. Any message is for the user."""


class OutOfRuns(Exception):
    """The budget cannot pay for the cold runs that would check the warm ones."""


def first_cold_runs(experiment: Experiment, ends: Sequence[Revision]) -> list[Measurement] | None:
    """None unless shortcuts are worth taking. A resumed search has the same first runs, and so decides alike."""
    cold = [run for run in experiment.measurements if not run.warm]
    firsts = [run for end in ends for run in [run for run in cold if run.revision == end.id][:1]]
    is_slow = len(firsts) == len(ends) and min(run.seconds for run in firsts) >= _QUICKEST_SECONDS
    return firsts if is_slow and experiment.executor.local.takes_shortcuts else None


def warm_start_like(runs: Sequence[Measurement], timed: bool, steps: int | None = None) -> WarmStart | None:
    if min(run.seconds for run in runs) > _SLOWEST_SECONDS and not steps:
        return None
    working = tuple(run.revision for run in runs if run.failure is None)
    timeout = max(_LEAST_TIMEOUT_SECONDS, _TIMEOUT_IN_COLD_RUNS * max(run.seconds for run in runs))
    return WarmStart(working, timeout, timed, steps)


def require_agreement(
    readings: Readings,
    low: int,
    high: int,
    noise: float | None,
    is_change: bool = False,
    most_runs: int = _MOST_COLD_RUNS,
) -> None:
    """Runs the two cold until they bear out the warm runs. `noise` is as in `agree`, or None if unknown."""
    spread = _UNKNOWN_NOISE if noise is None else noise
    most_runs = 1 if noise == 0 else most_runs
    _run_cold_until(lambda: agree(readings.made(), low, high, spread, is_change), readings, low, high, most_runs)


def require_level(readings: Readings, low: int, high: int, noise: float | None) -> None:
    """Runs the two cold until they are alike, as warm runs found them."""
    _run_cold_until(lambda: are_level(readings.made(), low, high, noise or 0), readings, low, high, _MOST_COLD_RUNS)


def _run_cold_until(holds: Callable[[], bool], readings: Readings, low: int, high: int, most_runs: int) -> None:
    for count in range(1, most_runs + 1):
        first = low if count % 2 else high
        for at in (first, low + high - first):
            if sum(each.position == at and not each.group.warm for each in readings.made()) < count:
                if not readings.experiment.budget.left:
                    raise OutOfRuns
                readings.tell(Progress(Phase.CHECKING_COLD, 1, 1 + (at == first)))
                if not is_number(readings.measure([Request(readings.experiment.executor.lead.id, at)])[0].value):
                    raise GoCold("a cold run failed where warm runs did not")
        if holds():
            return
    raise GoCold(f"{readings.metric.name} differs between warm and cold runs")
