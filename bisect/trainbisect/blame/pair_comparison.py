"""Runs the pure comparison of two revisions on an experiment's measurements."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from trainbisect.blame.readings import reading_of
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.launching import Launching, gives
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.turns import Pairing
from trainbisect.search.comparison import Run, compare
from trainbisect.search.types import Settings
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric, is_varying_cost
from trainbisect.values.options import VerdictOptions
from trainbisect.values.records.comparison import Comparison

_RUNS_AHEAD = 8  # a gate does not know how many it will need, so no more than these are prepared

_Counts = Callable[[Measurement, Metric], bool]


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
    launching = Launching(experiment, (), metrics, insists_on_turns=True)

    def is_comparable(run: Measurement, metric: Metric) -> bool:
        return bool(launching.comparable([run], metric))

    def read(sides: Sequence[int], runs: Sequence[Measurement], counts: _Counts = is_comparable) -> list[Run]:
        return [
            {each.name: reading_of(run, each, side) for each in metrics if counts(run, each)}
            for side, run in zip(sides, runs, strict=True)
        ]

    def measure(sides: Sequence[int], awaited: Sequence[Metric]) -> list[Run]:
        """Pairs come first. What they cannot give, such as the time of the whole command, is then settled in a row."""
        plan = next(filter(None, map(launching.turns_for, awaited)), None)
        needed = [each for each in awaited if not (plan and is_varying_cost(each)) or launching.turns_for(each)]
        pairings = [Pairing(other, plan) if plan else None for other in reversed(pair)]
        requests = [
            RunRequest(worker, pair[side].revision, pair[side].choice, pairing=pairings[side])
            for worker, side in zip(workers, sides, strict=False)
        ]
        with experiment.budget.until_interrupted():
            runs = replace(launching, needed=needed).measure(requests, Evidence.FULL, _RUNS_AHEAD)
            if any(run.timing_group.call and run.timing_group.worker.host != host for run in runs):
                raise _HostLost
            return read(sides, runs) if len(runs) == len(sides) else []
        return []

    seed = f"{experiment.coin_seed} {len(experiment.measurements)}"
    settings = Settings(options.confidence, options.min_effect, experiment.budget.left, seed=seed)
    # The first pair sets their speeds aside, which count again if the runs have to go on in a row.
    known = [read((0, 1), runs, gives) for runs in ready]
    return compare(measure, metrics, settings, known, len(workers))
