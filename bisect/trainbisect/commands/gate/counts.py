"""The counts that a gate shows beside the metrics that it judges."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.experiment.counts import counts_at, lacks_counts
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.values.change import outcome_of
from trainbisect.values.counts import COUNTS
from trainbisect.values.measurement import Measurement
from trainbisect.values.records.comparison import Comparison


def moved_counts(experiment: Experiment, pair: Pair, ends: Sequence[Measurement]) -> list[Comparison]:
    """From one run of each side, so they are not judged."""
    if not all(map(lacks_counts, ends)) or experiment.budget.interrupted:
        return []
    with experiment.budget.until_interrupted():
        base = counts_at(experiment, pair.before)
        head = counts_at(experiment, pair.after) if base else {}
        return [_compared(name, base[name], head[name]) for name in head if base[name] != head[name]]
    return []


def _compared(name: str, base: float, head: float) -> Comparison:
    metric, change = replace(COUNTS[name], tolerance=None), (head - base) / base if base else None
    return Comparison(metric, base, head, change, None, outcome_of(base, head, metric.direction), runs=2)
