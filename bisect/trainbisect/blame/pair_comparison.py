"""Runs the pure comparison of two revisions on an experiment's measurements."""

from collections.abc import Sequence

from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.pairs import Pair
from trainbisect.search.comparison import Run, compare
from trainbisect.search.types import Reading, Settings
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import VerdictOptions
from trainbisect.values.records.comparison import Comparison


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
    host, workers = experiment.executor.lead.id.host, experiment.executor.on_one_host(timed=True)

    def read(sides: Sequence[int], runs: Sequence[Measurement]) -> list[Run]:
        made = zip(sides, runs, strict=True)
        return [{metric.name: Reading.of(run, metric.name, side) for metric in metrics} for side, run in made]

    def measure(sides: Sequence[int]) -> list[Run]:
        turns = zip(workers, (pair[side] for side in sides), strict=False)
        runs = []
        with experiment.budget.until_interrupted():
            runs = experiment.measure_at_once(
                [RunRequest(worker, side.revision, side.choice) for worker, side in turns]
            )
        if any(run.timing_group.call and run.timing_group.worker.host != host for run in runs):
            raise _HostLost
        return read(sides, runs) if runs else []

    keys = [side.choice.environment.key for side in pair]
    known = [
        read((0, 1), runs)
        for runs in ready
        if [run.environment for run in runs] == keys and len({run.timing_group.worker for run in runs}) == 1
    ]
    seed = f"{experiment.replay.seed} {len(experiment.measurements)}"
    settings = Settings(options.confidence, options.min_effect, experiment.budget.left, seed=seed)
    try:
        return compare(measure, metrics, settings, known, len(workers))
    except _HostLost:
        experiment.observer.say("values from two hosts are never compared, so the comparison starts again")
        return judge_pair(experiment, pair, metrics, options)
