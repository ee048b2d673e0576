"""Runs the pure comparison of two revisions on an experiment's measurements."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from trainbisect.blame.shortcuts.comparison import WarmComparison
from trainbisect.blame.shortcuts.warm_runs import GoCold, OutOfRuns
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.pairs import Pair
from trainbisect.search.comparison import Run, compare
from trainbisect.search.types import Reading, Settings
from trainbisect.values.budget import INTERRUPTED, OUT_OF_RUNS
from trainbisect.values.change import Outcome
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
    warm = WarmComparison.of(experiment, pair, metrics)
    settings = Settings(options.confidence, options.min_effect)
    keys = [side.choice.environment.key for side in pair]
    ready = tuple(
        runs
        for runs in ready
        if [run.environment for run in runs] == keys and len({run.timing_group.worker for run in runs}) == 1
    )
    while True:
        try:
            return _judged(experiment, pair, metrics, settings, ready, warm)
        except _HostLost:
            experiment.observer.say("values from two hosts are never compared, so the comparison starts again")
            ready = ()
        except GoCold as why:
            experiment.observer.say(f"{why}; going on cold")
            warm, settings = None, replace(settings, lost_bets=1)


def _judged(
    experiment: Experiment,
    pair: Pair,
    metrics: Sequence[Metric],
    settings: Settings,
    ready: Sequence[Sequence[Measurement]],
    warm: WarmComparison | None,
) -> tuple[Comparison, ...]:
    host, workers = experiment.executor.lead.id.host, experiment.executor.on_one_host(timed=True)
    budget = experiment.budget

    def read(sides: Sequence[int], runs: Sequence[Measurement]) -> list[Run]:
        made = zip(sides, runs, strict=True)
        return [{metric.name: Reading.of(run, metric.name, side) for metric in metrics} for side, run in made]

    def measure(sides: Sequence[int], may_be_warm: bool = False) -> list[Run]:
        start = warm.start if warm and may_be_warm else None
        turns = zip(workers, (pair[side] for side in sides), strict=False)
        with budget.until_interrupted(), suppress(OutOfRuns):
            if len(sides) <= budget.left:
                runs = experiment.measure_at_once(
                    [RunRequest(each, to.revision, to.choice, start) for each, to in turns]
                )
                if any(run.timing_group.call and run.timing_group.worker.host != host for run in runs):
                    raise _HostLost
                return measure(sides) if warm and start and not warm.keeps(runs) else read(sides, runs)
        return []

    seed = f"{experiment.replay.seed} {len(experiment.measurements)}"
    settings = replace(settings, max_measurements=budget.left, seed=seed)
    known = [read((0, 1), runs) for runs in ready]
    comparisons = compare(measure, metrics, settings, known, len(workers), partial(measure, may_be_warm=True))
    if warm is None:
        return comparisons
    with budget.until_interrupted(), suppress(OutOfRuns):
        warm.check(comparisons)
        return comparisons
    reason = f"{INTERRUPTED if budget.interrupted else OUT_OF_RUNS} before cold runs had checked the warm ones"
    return tuple(
        replace(each, outcome=Outcome.UNCLEAR, reason=reason) if each.metric in warm.metrics else each
        for each in comparisons
    )
