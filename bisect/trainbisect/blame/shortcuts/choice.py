"""Searches with the shortcuts that pay, and without them where cold runs do not bear them out."""

from dataclasses import replace

from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.exact_search import ExactWarmSearch
from trainbisect.blame.shortcuts.noisy_search import NoisyWarmSearch
from trainbisect.blame.shortcuts.prior import prior_for
from trainbisect.blame.shortcuts.short_runs import steps_that_answer
from trainbisect.blame.shortcuts.warm_runs import GoCold, first_cold_runs, warm_start_like
from trainbisect.experiment.experiment import Experiment
from trainbisect.search.equality import same
from trainbisect.search.noisy.agreement import LEAST_WARM_CHANGE
from trainbisect.search.parallel.search import ParallelSearch
from trainbisect.search.types import MetricResult, Prior, Settings
from trainbisect.values.measurement import needs_cold_start
from trainbisect.values.metric import Value, is_number
from trainbisect.values.records.search import Verdict

_FEWEST_RUNS = 24  # in a smaller budget, the checks would take runs that the search needs
_SHORTEST_FOR_TRACING = 64  # in a shorter range, a traced run costs more than it saves


def search_cold(readings: Readings, settings: Settings, prior: Prior = None) -> MetricResult:
    return ParallelSearch(len(readings.revisions) - 1, readings, settings, readings.for_cold_search(), prior).locate()


def search_with_shortcuts(readings: Readings, settings: Settings) -> MetricResult:
    experiment, revisions, metric = readings.experiment, readings.revisions, readings.metric
    ends = first_cold_runs(experiment, (revisions[0], revisions[-1]))
    if ends is None:
        return search_cold(readings, settings)
    # The runs that were made for another metric may have settled this one too.
    if (known := search_cold(readings, replace(settings, max_measurements=0))).verdict is not Verdict.INCONCLUSIVE:
        return known
    allowance = experiment.budget.used + settings.max_measurements
    # A run that is cut short serves no other metric.
    is_only_speed = metric.noisy and experiment.workload.wanted == (metric.name,)
    start = warm_start_like(ends, bool(metric.noisy), steps_that_answer(ends, metric.name) if is_only_speed else None)
    (good, bad), prior = (end.value(metric.name) for end in ends), None
    is_long = readings.choices is None and revisions[-1].is_commit and len(revisions) > _SHORTEST_FOR_TRACING
    if is_long and settings.max_measurements and not same(good, bad):
        # One that works shows more, and the quicker costs less.
        by_merit = sorted(ends, key=lambda run: (run.failure is not None, run.seconds))
        by_id = {end.id: end for end in (revisions[0], revisions[-1])}
        prior = prior_for(experiment, revisions, [by_id[run.revision] for run in by_merit], start)
    try:
        if start and not needs_cold_start(metric):
            if metric.noisy and _is_worth_warm_timings(experiment, good, bad, settings):
                return NoisyWarmSearch(experiment, revisions, metric, readings.choices, start).run(settings, prior)
            if not metric.noisy and not same(good, bad):
                ExactWarmSearch(experiment, revisions, metric, readings.choices, start).run(settings, prior)
    except GoCold as why:
        if str(why):
            experiment.observer.say(f"{why}; going on cold")
        # Each pair that warm runs were drawn for has used up some of the risk of a wrong blame.
        tried = {each.drawn_between for each in readings.made() if each.group.warm} - {None, (0, len(revisions) - 1)}
        settings = replace(settings, lost_bets=len(tried))
    return search_cold(readings, replace(settings, max_measurements=experiment.budget.left_of(allowance)), prior)


def _is_worth_warm_timings(experiment: Experiment, good: Value, bad: Value, settings: Settings) -> bool:
    is_hinted = not same(good, bad, max(LEAST_WARM_CHANGE, settings.min_effect or 0))
    can_pay = experiment.budget.limit >= _FEWEST_RUNS
    return can_pay and is_number(good) and is_number(bad) and (is_hinted or experiment.workload.ignores_start_up)
