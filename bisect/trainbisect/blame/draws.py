"""Where two revisions draw other random numbers, one seed cannot tell which is better. Several seeds decide."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from trainbisect.base.formatting import counted, listed, precise_change
from trainbisect.experiment.draws import SeedPairs, other_draws
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.launching import Launching
from trainbisect.experiment.pairs import Pair
from trainbisect.search.equality import same
from trainbisect.search.gaps import MeanGap, mean_gap
from trainbisect.search.thresholds import MOST_SEEDS, MOST_SPREAD_OF_GAPS, SUGGESTIVE_ERRORS, USUAL_SEEDS
from trainbisect.values.change import ChangeKind, Outcome, outcome_of_move
from trainbisect.values.counts import COUNTS
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import Metric, Value, finite, is_cost, is_number
from trainbisect.values.records.comparison import Comparison, is_regression
from trainbisect.values.records.search import Change

_DRAWS = {"order": "another order of the data", "weights": "other initial weights"}
_BREAKS = "at another seed, only the head gave no number"
_SEEDS_THAT_MOVE_NOTHING = 3  # a coarse metric, such as an accuracy, can repeat once or twice by chance


@dataclass(frozen=True)
class _OverSeeds:
    """One metric of both sides, at the script's own seeds and then at others."""

    values: Sequence[Sequence[float]]
    gap: MeanGap  # as a share of the good side's value
    breaks: int  # further seeds, at which only the bad side gave no number

    @property
    def is_like_a_draw(self) -> bool:
        """Whether the two sides lie no farther apart than the good side's own seeds do."""
        typical_gap = math.sqrt(statistics.fmean((new - old) * (new - old) for old, new in self.values))
        return typical_gap <= MOST_SPREAD_OF_GAPS * statistics.stdev(old for old, _ in self.values)

    @property
    def others(self) -> int:
        return len(self.values) - 1 + self.breaks


def changes_over_seeds(
    experiment: Experiment, pair: Pair, changes: Sequence[Change], metrics: Mapping[str, Metric], confidence: float
) -> list[Change]:
    """Of one culprit. A change that other seeds do not bear out is neither a regression nor an improvement."""
    drawn = [each for each in changes if _may_be_drawn(metrics[each.metric], each.values)]
    if not (draws := _other_draws(experiment, pair) if drawn else ""):
        return list(changes)
    # The culprit has been proved, and these runs only say what its change is called.
    start = Launching(experiment, [metrics[each.metric] for each in drawn]).start_for(Evidence.HINT)
    pairs = SeedPairs(experiment, pair, start)
    return [_named(each, pairs, 1 - confidence, draws) if each in drawn else each for each in changes]


def comparisons_over_seeds(
    experiment: Experiment, pair: Pair, comparisons: Sequence[Comparison], confidence: float
) -> tuple[list[Comparison], str]:
    """Also those that looked harmless, since one seed can be lucky. With a note, where any was judged again."""
    judged = [each for each in comparisons if each.metric.tolerance is not None and each.change != 0]
    drawn = [each for each in judged if _may_be_drawn(each.metric, (each.base, each.head))]
    if not (draws := _other_draws(experiment, pair) if drawn else ""):
        return list(comparisons), ""
    pairs, found = SeedPairs(experiment, pair), {each.metric.name: each for each in comparisons}
    for each in drawn:
        fails_anyway = any(is_regression(other) and other not in drawn for other in found.values())
        found[each.metric.name] = _judged(each, pairs, (1 - confidence) / len(drawn), fails_anyway)
    names = [each.metric.name for each in drawn if found[each.metric.name] is not each]
    note = f"The head has {draws}, so {listed(names)} {'were' if len(names) > 1 else 'was'} judged over several seeds."
    return list(found.values()), note if names else ""


def _may_be_drawn(metric: Metric, values: tuple[Value, Value]) -> bool:
    return all(map(is_number, values)) and values[0] != values[1] and not (is_cost(metric) or metric.name in COUNTS)


def _other_draws(experiment: Experiment, pair: Pair) -> str:
    """In words. Empty where the two sides draw alike."""
    if not (names := other_draws(experiment, pair) if experiment.workload.has_seeds_to_shift else []):
        return ""
    draws = " and ".join([_DRAWS[name] for name in _DRAWS if name in names] or ["other random numbers"])
    experiment.observer.say(f"{pair.after.revision.label} has {draws}, so both sides now run with other seeds")
    return draws


def _growing(name: str, own: tuple[Value, Value], pairs: SeedPairs, risk: float) -> Iterator[_OverSeeds]:
    """With one more seed each time, while the budget lasts. Nothing, if the seeds have no part in the values."""
    values, breaks = [finite(own)], 0
    scale = abs(values[0][0]) or abs(values[0][1])
    has_moved = False
    for number, runs in enumerate(pairs, 1):
        before, after = (run.value(name) for run in runs)
        has_moved = has_moved or not (same(before, own[0]) and same(after, own[1]))
        if not has_moved and number == _SEEDS_THAT_MOVE_NOTHING:
            return
        values += [[before, after]] if is_number(before) and is_number(after) else []
        breaks += is_number(before) and not is_number(after)
        if has_moved:
            yield _OverSeeds(values, mean_gap([(new - old) / scale for old, new in values], risk), breaks)
    if not has_moved:
        yield _OverSeeds(values, mean_gap([(values[0][1] - values[0][0]) / scale], risk), breaks)


def _named(change: Change, pairs: SeedPairs, risk: float, draws: str) -> Change:
    before, after = finite(change.values)
    sign, seen = math.copysign(1, after - before), None
    for tried, seen in enumerate(_growing(change.metric, change.values, pairs, risk), 1):
        is_suggestive = sign * seen.gap.mean > SUGGESTIVE_ERRORS * seen.gap.standard_error
        if seen.gap.exceeds(sign) or tried >= (MOST_SEEDS if is_suggestive else USUAL_SEEDS):
            break
    if seen is None:
        return change
    if seen.breaks or math.isinf(seen.gap.radius):
        note = f"It has {draws}. Too few runs with other seeds gave a value to tell whether that makes the change."
        return replace(change, notes=(*change.notes, note))
    low, high = map(precise_change, seen.gap.interval)
    seeds = counted(len(seen.values), "seed")
    if seen.gap.exceeds(sign) or not seen.is_like_a_draw:
        alike = sum(sign * each > 0 for each in seen.gap.gaps)
        note = f"It has {draws}, but that is not all: {change.metric} moves this way at {alike} of {seeds}"
        note += "." if seen.gap.exceeds(sign) else ", and by more than a seed moves it."
        return replace(change, notes=(*change.notes, note))
    found = f"Over {seeds}, {change.metric} changes by {precise_change(seen.gap.mean)} ({low} to {high})"
    verdict = "" if change.kind is ChangeKind.CHANGE else f", and no {change.kind.value}"
    note = f"It has {draws}. {found}, so as far as they show this is only another draw{verdict}."
    return replace(change, kind=ChangeKind.CHANGE, notes=(*change.notes, note))


def _judged(comparison: Comparison, pairs: SeedPairs, risk: float, fails_anyway: bool) -> Comparison:
    metric = comparison.metric
    for tried, seen in enumerate(_growing(metric.name, (comparison.base, comparison.head), pairs, risk), 1):
        base, head = map(statistics.fmean, zip(*seen.values, strict=True))
        outcome = Outcome.UNCLEAR if seen.breaks else _outcome(metric, seen.gap)
        reason = _BREAKS if seen.breaks else f"{counted(len(seen.values), 'seed')} cannot tell"
        interval = seen.gap.interval if math.isfinite(seen.gap.radius) else None
        comparison = Comparison(metric, base, head, seen.gap.mean, interval, outcome, 2 * (seen.others + 1))
        if outcome is Outcome.UNCLEAR:
            comparison = replace(comparison, reason=reason, for_noise=bool(interval) and not seen.breaks)
        if outcome is not Outcome.UNCLEAR or seen.breaks or (fails_anyway and tried >= USUAL_SEEDS):
            break
    return comparison


def _outcome(metric: Metric, gap: MeanGap) -> Outcome:
    """As at one seed: beyond the tolerance it is worse or better, and it passes once a worsening that large is out."""
    tolerance = metric.tolerance or 0.0
    for sign in (1, -1):
        if gap.exceeds(sign, tolerance):
            return outcome_of_move(sign > 0, metric.direction)
    worse = (sign for sign in (1, -1) if outcome_of_move(sign > 0, metric.direction) is not Outcome.BETTER)
    return Outcome.SAME if all(sign * gap.mean + gap.radius <= tolerance for sign in worse) else Outcome.UNCLEAR
