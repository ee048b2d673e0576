"""An improvement in the first steps of a training must not hide a regression in the rest of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.bisector import Bisector
from trainbisect.blame.lapses import lapses
from trainbisect.blame.sizes import Move, add_up_to
from trainbisect.experiment.ends import Ends, metrics_at
from trainbisect.search.equality import same
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, PROVED_MULTIPLE
from trainbisect.values.change import ChangeKind, Outcome, outcome_of
from trainbisect.values.measurement import ALWAYS_MEASURED, PROCESS_TOLERANCE
from trainbisect.values.metric import Metric, Value, finite, is_number, is_varying_cost
from trainbisect.values.quantity import is_loss
from trainbisect.values.records.search import Change

_TOO_EARLY = "A lower loss in the first steps need not be better: only whole runs can tell, as with --cold."


def is_better_number(change: Change) -> bool:
    """False for a mended crash or NaN, whose good end has no value to get worse from."""
    return change.kind is ChangeKind.IMPROVEMENT and all(map(is_number, change.values))


def needs_a_whole_run_to_rank(metric: Metric) -> bool:
    """A lower loss in the first steps is no improvement: too high a learning rate gives one, and may diverge later."""
    return is_loss(metric.name) and not is_varying_cost(metric)


def ranked_by_first_steps(change: Change, metric: Metric) -> Change:
    is_too_early = is_better_number(change) and needs_a_whole_run_to_rank(metric)
    return replace(change, kind=ChangeKind.CHANGE, notes=(*change.notes, _TOO_EARLY)) if is_too_early else change


def account_for_whole_runs(improvements: Sequence[Change], bisector: Bisector, ends: Ends) -> bool:
    """Whether whole runs of the ends differ by as much as these, and in no metric for the worse."""
    experiment, (good, bad) = bisector.experiment, ends
    if good.failure or bad.failure or lapses([good], [bad]):
        return False
    named = bisector.options.metrics or experiment.workload.wanted
    for name in {*(each.metric for each in improvements), *(named or metrics_at([good]))}:
        if not (good.has(name) and bad.has(name)):
            return False
        metric, gap = bisector.options.directed(experiment.metric(name)), (good.value(name), bad.value(name))
        noise = DEFAULT_MIN_EFFECT if metric.noisy else 0.0
        if moves := [each.values for each in improvements if each.metric == name]:
            # The first allows a share of the gain, in which a large gain could hide a large loss.
            is_harmless = add_up_to(moves, gap, noise) and _is_no_worse(
                metric, (_after(moves, gap[0]), gap[1]), PROVED_MULTIPLE * DEFAULT_MIN_EFFECT
            )
        else:
            is_harmless = _is_no_worse(
                metric, gap, PROCESS_TOLERANCE if name in ALWAYS_MEASURED and not named else noise
            )
        if not is_harmless:
            return False
    return True


def _is_no_worse(metric: Metric, move: Move, tolerance: float) -> bool:
    return same(*move, tolerance) or outcome_of(*move, metric.direction) is Outcome.BETTER


def _after(moves: Sequence[Move], start: Value) -> Value:
    """The value to which the moves lead, if each multiplies it."""
    ratios = (after / before for before, after in map(finite, moves) if before)
    return start * math.prod(ratios) if is_number(start) else start
