"""Finds where one metric changes: it chooses the likelihoods that fit the runs, and has the loop search under each."""

import math
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.belief import Likelihood
from trainbisect.search.conclusion import combined
from trainbisect.search.ends import run_the_ends
from trainbisect.search.equality import same
from trainbisect.search.glance import glance
from trainbisect.search.kalman.posterior import Posterior
from trainbisect.search.kalman.scale import typical_values
from trainbisect.search.likelihoods.choice import likelihoods_for
from trainbisect.search.loop import Loop
from trainbisect.search.risk import Risk
from trainbisect.search.runs import Runs
from trainbisect.search.table import Table
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, GAP_IN_NOISE, MOST_RUNS_OF_A_GLANCE
from trainbisect.search.types import MetricResult, Positions, Prior, Reading, ReadingSource, Settings
from trainbisect.values.change import relative_change
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import finite
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict


def locate(
    length: int, source: ReadingSource, settings: Settings, known: Sequence[Reading] = (), prior: Prior = None
) -> MetricResult:
    """Search positions 0..length. The same seed and readings always lead to the same requests and the same result.

    `known` readings cost no budget. Whenever readings are left out or another likelihood fits, the loop starts over
    with the runs that it has and the risk that is left.
    """
    if length < 1:
        raise ValueError("a search needs two revisions")
    runs = Runs(length, source, settings, known, prior)
    risk = _risk_left(runs)
    results: dict[tuple[Table, Likelihood], MetricResult] = {}
    while not (obstacle := run_the_ends(runs)):
        table = runs.table
        if not (likelihoods := likelihoods_for(table, runs.is_noisy)):
            return MetricResult(Verdict.INCONCLUSIVE, reason="the result comes and goes")
        if waiting := [each for each in likelihoods if (table, each) not in results]:
            if result := Loop(runs, risk, waiting[0]).run():
                results[table, waiting[0]] = result
            continue
        result = combined([results[table, each] for each in likelihoods])
        if not runs.has_hints or (runs.stopped and result.verdict is Verdict.INCONCLUSIVE):
            return result
        if not result.steps:
            runs.drop_hints("quick runs show no change, but only whole runs can rule one out")
        elif _hints_missed_a_change(runs, result):
            runs.drop_hints("whole runs show a change that quick ones lack")
        elif runs.table is table:
            return replace(result, verdict=Verdict.INCONCLUSIVE, reason=runs.stopped) if runs.stopped else result
    return MetricResult(Verdict.INCONCLUSIVE, reason=obstacle)


def _risk_left(runs: Runs) -> Risk:
    """Each suspect that has had randomised runs, as in the search of another metric, has used some of the risk."""
    risk, table, earlier = Risk(runs.settings.confidence, runs.settings.lost_bets), runs.table, Table(runs.table.length)
    tried: set[Positions | None] = {None, table.ends if table.length > 1 else None}
    for reading in table.readings:
        if (pair := reading.randomised_between) and pair not in tried:
            tried.add(pair)
            likelihoods = likelihoods_for(earlier, bool(runs.settings.noisy) or earlier.varies)
            risk.stake(pair, (table, *likelihoods[:1]), len(earlier.readings))
        earlier.add(reading)
    return risk


def _hints_missed_a_change(runs: Runs, result: MetricResult) -> bool:
    """Where the steps do not add up to the gap between whole runs of the ends, whole runs look for the rest.

    An exact value needs no such check, since its steps lead from one end's value to the other's.
    """
    steps = [step for step in result.steps if not step.failures]
    if not (result.noise and steps):
        return False
    for end in runs.table.ends:
        if not finite(each.value for each in _whole(runs) if each.position == end):
            runs.make(runs.at([end], Evidence.FULL), Progress(Phase.CHECKING_THE_REST, 1, 1))
    whole = _whole(runs)
    if not all(finite(each.value for each in whole if each.position == end) for end in runs.table.ends):
        return False
    good, bad = typical_values(whole, *runs.table.ends)
    moves = [finite(step.values) for step in steps]
    if min(good, *map(min, moves)) > 0:
        expected = good * math.prod(after / before for before, after in moves)
    else:
        expected = good + sum(after - before for before, after in moves)
    bounds = [0, *(side for step in steps for side in step.sides), runs.table.length]
    # Each level stretch has its own noise: a wait that slows every step also steadies it.
    noises = {
        (low, high): Posterior(low, high, runs.table.readings, runs.table.weights[low:high]).noise
        for low, high in zip(bounds[::2], bounds[1::2], strict=True)
        if low < high
    }
    least = max(runs.settings.min_effect or DEFAULT_MIN_EFFECT, GAP_IN_NOISE * max([result.noise, *noises.values()]))
    half_the_rest = relative_change(expected, bad) / 2
    return not same(expected, bad, least) and any(
        glance(runs, pair, (half_the_rest,), MOST_RUNS_OF_A_GLANCE, noise, Evidence.FULL).is_likely
        for pair, noise in noises.items()
    )


def _whole(runs: Runs) -> list[Reading]:
    return [each for each in runs.table.readings if each.evidence is Evidence.FULL]
