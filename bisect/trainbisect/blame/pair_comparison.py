"""Runs the pure comparison of two revisions on an experiment's measurements."""

from collections.abc import Sequence

from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.launching import Launching, gives
from trainbisect.experiment.pairs import Pair
from trainbisect.search.comparison import Run, compare
from trainbisect.search.types import Reading, Settings
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import VerdictOptions
from trainbisect.values.records.comparison import Comparison

_RUNS_AHEAD = 8  # a gate does not know how many it will need, so no more than these are prepared


class _HostLost(Exception):
    """The runs moved to another host, whose values cannot be compared with the earlier ones."""


def judge_pair(
    experiment: Experiment,
    pair: Pair,
    metrics: Sequence[Metric],
    options: VerdictOptions,
    *ready: Sequence[Measurement],
) -> tuple[Comparison, ...]:
    """`ready` holds earlier runs of both sides. They are used if one worker made them in these environments."""
    keys = [side.choice.environment.key for side in pair]
    ready = tuple(
        runs
        for runs in ready
        if [run.environment for run in runs] == keys and len({run.timing_group.worker for run in runs}) == 1
    )
    while True:
        try:
            return _judged(experiment, pair, metrics, options, ready)
        except _HostLost:
            experiment.observer.say("values from two hosts are never compared, so the comparison starts again")
            ready = ()


def _judged(
    experiment: Experiment,
    pair: Pair,
    metrics: Sequence[Metric],
    options: VerdictOptions,
    ready: Sequence[Sequence[Measurement]],
) -> tuple[Comparison, ...]:
    host, workers = experiment.executor.lead.id.host, experiment.executor.on_one_host(timed=True)

    def read(sides: Sequence[int], runs: Sequence[Measurement]) -> list[Run]:
        return [
            {
                each.name: Reading(side, run.value(each.name), run.timing_group, run.run)
                for each in metrics
                if gives(run, each)
            }
            for side, run in zip(sides, runs, strict=True)
        ]

    def measure(sides: Sequence[int], awaited: Sequence[Metric]) -> list[Run]:
        turns = zip(workers, (pair[side] for side in sides), strict=False)
        requests = [RunRequest(worker, side.revision, side.choice) for worker, side in turns]
        with experiment.budget.until_interrupted():
            runs = Launching(experiment, awaited, metrics).measure(requests, Evidence.FULL, _RUNS_AHEAD)
            if any(run.timing_group.call and run.timing_group.worker.host != host for run in runs):
                raise _HostLost
            return read(sides, runs) if len(runs) == len(sides) else []
        return []

    seed = f"{experiment.coin_seed} {len(experiment.measurements)}"
    settings = Settings(options.confidence, options.min_effect, experiment.budget.left, seed=seed)
    return compare(measure, metrics, settings, [read((0, 1), runs) for runs in ready], len(workers))
