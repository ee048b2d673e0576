"""An improvement in the first steps of a training must not hide a regression in the rest of it."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.lapses import lapses
from trainbisect.blame.sizes import add_up_to
from trainbisect.experiment.ends import Ends
from trainbisect.search.equality import same
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT
from trainbisect.values.change import ChangeKind, Outcome, outcome_of
from trainbisect.values.metric import Metric, is_number, is_varying_cost
from trainbisect.values.quantity import is_loss
from trainbisect.values.records.search import Change


def is_better_number(change: Change) -> bool:
    """False for a mended crash or NaN, whose good end has no value to get worse from."""
    return change.kind is ChangeKind.IMPROVEMENT and all(map(is_number, change.values))


def needs_a_whole_run_to_rank(metric: Metric) -> bool:
    """A lower loss in the first steps is no improvement: too high a learning rate gives one, and may diverge later."""
    return is_loss(metric.name) and not is_varying_cost(metric)


def ranked_by_first_steps(change: Change, metric: Metric) -> Change:
    is_too_early = is_better_number(change) and needs_a_whole_run_to_rank(metric)
    return replace(change, kind=ChangeKind.CHANGE) if is_too_early else change


def account_for_whole_runs(improvements: Sequence[Change], metrics: Sequence[Metric], ends: Ends) -> bool:
    """Whether whole runs of the ends differ by as much as these, and in no metric for the worse."""
    good, bad = ends
    if good.failure or bad.failure or lapses([good], [bad]):
        return False
    for metric in metrics:
        gap = good.value(metric.name), bad.value(metric.name)
        noise = DEFAULT_MIN_EFFECT if metric.noisy else 0.0
        moves = [each.values for each in improvements if each.metric == metric.name]
        is_harmless = same(*gap, noise) or outcome_of(*gap, metric.direction) is Outcome.BETTER
        if not (add_up_to(moves, gap, noise) if moves else is_harmless):
            return False
    return True
