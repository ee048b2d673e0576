"""Runs the pure comparison of two revisions on an experiment's measurements."""

from collections.abc import Sequence

from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.paired_runs import HostLost, PairedRuns
from trainbisect.experiment.pairs import Pair
from trainbisect.search import comparison
from trainbisect.search.types import Reading, Settings
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import VerdictOptions
from trainbisect.values.records.comparison import Comparison


def judge_pair(
    experiment: Experiment,
    pair: Pair,
    metrics: Sequence[Metric],
    options: VerdictOptions,
    *ready: Sequence[Measurement],
) -> tuple[Comparison, ...]:
    runs = PairedRuns(experiment, pair, ready)

    def measure(side: int) -> dict[str, Reading]:
        measurement = runs.next(side)
        return {metric.name: Reading.of(measurement, metric.name, side) for metric in metrics}

    turns = runs.waiting + experiment.budget.left // 2 * 2
    try:
        return comparison.compare(measure, metrics, Settings(options.confidence, options.min_effect, turns))
    except HostLost:
        experiment.observer.say("values from two hosts are never compared, so the comparison starts again")
        return judge_pair(experiment, pair, metrics, options)
