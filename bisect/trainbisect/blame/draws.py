"""Where two revisions draw other random numbers, one seed cannot tell which is better. Several seeds decide."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from trainbisect.base.formatting import counted, listed, precise_change
from trainbisect.experiment.draws import SeedPairs, other_draws
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.search.comparison import HEAD, Run, compare
from trainbisect.search.equality import same
from trainbisect.search.thresholds import SEEDS_OF_A_SEARCH, SEEDS_THAT_REPEAT, SHARE_THAT_REPEATS
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import ChangeKind, Outcome, relative_change
from trainbisect.values.counts import COUNTS
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric, Value, finite, is_cost, is_number
from trainbisect.values.records.comparison import Comparison, is_regression
from trainbisect.values.records.search import Change

_Gaps = Mapping[Metric, tuple[float, float]]  # the two values at the script's own seeds
_DRAWS = {"order": "another order of the data", "weights": "other initial weights"}


def changes_over_seeds(
    experiment: Experiment, pair: Pair, changes: Sequence[Change], metrics: Mapping[str, Metric], confidence: float
) -> list[Change]:
    """Of one culprit. A change that other seeds do not bear out is neither a regression nor an improvement."""
    gaps = _gaps((metrics[each.metric], each.values) for each in changes)
    gaps = {replace(metric, tolerance=abs(relative_change(*both)) / 2): both for metric, both in gaps.items()}
    found, draws = _judged(experiment, pair, gaps, confidence, SEEDS_OF_A_SEARCH)
    return [_with_seeds(each, found[each.metric], draws) if each.metric in found else each for each in changes]


def comparisons_over_seeds(
    experiment: Experiment, pair: Pair, comparisons: Sequence[Comparison], confidence: float
) -> tuple[list[Comparison], str]:
    """Also those that looked harmless, since one seed can be lucky. With a note, where any was judged again."""
    judged = (each for each in comparisons if each.metric.tolerance is not None and each.change != 0)
    gaps = _gaps((each.metric, (each.base, each.head)) for each in judged)
    fails_anyway = any(is_regression(each) and each.metric not in gaps for each in comparisons)
    found, draws = _judged(
        experiment, pair, gaps, confidence, SEEDS_OF_A_SEARCH if fails_anyway else experiment.budget.left
    )
    again = [found.get(each.metric.name, each) for each in comparisons]
    note = f"The head has {draws}, so {listed(found)} {'were' if len(found) > 1 else 'was'} judged over several seeds."
    return again, note if found else ""


def _gaps(values: Iterator[tuple[Metric, tuple[Value, Value]]]) -> _Gaps:
    return {
        metric: (before, after)
        for metric, (before, after) in values
        if is_number(before) and is_number(after) and before != after and not (is_cost(metric) or metric.name in COUNTS)
    }


def _judged(
    experiment: Experiment, pair: Pair, gaps: _Gaps, confidence: float, most_pairs: int
) -> tuple[dict[str, Comparison], str]:
    """Those whose gap depends on the seed, and in words how the draws differ."""
    names = other_draws(experiment, pair) if gaps and experiment.workload.has_seeds_to_shift else []
    if not names:
        return {}, ""
    draws = listed([_DRAWS[name] for name in _DRAWS if name in names] or ["other random numbers"])
    experiment.observer.say(f"{pair.after.revision.label} has {draws}, so both sides now run with other seeds")
    pairs, numbers = SeedPairs(experiment, pair), count()
    gaps = {replace(metric, noisy=True): both for metric, both in gaps.items() if not _repeats(metric, both, pairs)}

    def measure(sides: Sequence[int], _awaited: Sequence[Metric]) -> list[Run]:
        runs = pairs.at(number := next(numbers))
        if runs is None:
            return []
        return [{each.name: Reading(sides[0], _value(each, gaps[each], runs, sides[0]), run=number) for each in gaps}]

    settings = Settings(confidence, None, most_pairs, seed=f"{experiment.coin_seed} seeds")
    found = compare(measure, list(gaps), settings)
    return {each.metric.name: _with_real_values(each, gaps[each.metric], pairs) for each in found}, draws


def _with_real_values(comparison: Comparison, own: tuple[float, float], pairs: SeedPairs) -> Comparison:
    """The means of the runs, in place of the level around which their gaps were judged."""
    if comparison.outcome in (Outcome.BROKEN, Outcome.FIXED):
        return comparison
    values = ([run.value(comparison.metric.name) for run in runs] for runs in pairs.made)
    both = [numbers for numbers in map(finite, values) if len(numbers) == len(own)]
    base, head = map(statistics.fmean, zip(*both or [list(own)], strict=True))
    reason = comparison.reason if comparison.interval else "too few runs with other seeds gave a value"
    return replace(comparison, base=base, head=head, runs=len(own) * len(pairs.made), reason=reason)


def _repeats(metric: Metric, own: tuple[float, float], pairs: SeedPairs) -> bool:
    """Whether the first other seeds give nearly the same gap, or the seed has no part in the values at all."""
    for runs in map(pairs.at, range(SEEDS_THAT_REPEAT)):
        if runs is None:
            return False
        before, after = (run.value(metric.name) for run in runs)
        if same(before, own[0]) and same(after, own[1]):
            return True
        if not (is_number(before) and is_number(after)):
            return False
        if abs((after - before) / (own[1] - own[0]) - 1) > SHARE_THAT_REPEATS:
            return False
    return True


def _value(metric: Metric, own: tuple[float, float], runs: Sequence[Measurement], side: int) -> Value:
    """A pair is one reading of the side that the coin chose: half of its gap, above or below a level that is fixed."""
    level, (before, after) = sum(own) / 2, (run.value(metric.name) for run in runs)
    if is_number(before) and is_number(after):
        return level + (after - before) / (2 if side == HEAD else -2)
    value = (before, after)[side]
    return level if is_number(value) else value


def _with_seeds(change: Change, over_seeds: Comparison, draws: str) -> Change:
    if over_seeds.interval is None or over_seeds.change is None:
        note = f"It has {draws}. Whether that alone makes the change is not known: {over_seeds.reason}."
        return replace(change, notes=(*change.notes, note))
    low, high = over_seeds.interval
    seen = (
        f"Over {counted(over_seeds.runs // 2, 'other seed')}, {change.metric} changes by "
        f"{precise_change(over_seeds.change)} ({precise_change(low)} to {precise_change(high)})"
    )
    if low > 0 if relative_change(*change.values) > 0 else high < 0:
        return replace(change, notes=(*change.notes, f"It has {draws}, but that is not all. {seen}."))
    verdict = "" if change.kind is ChangeKind.CHANGE else f", and no {change.kind.value}"
    note = f"It has {draws}. {seen}, so as far as they show this is another draw{verdict}."
    return replace(change, kind=ChangeKind.CHANGE, notes=(*change.notes, note))
