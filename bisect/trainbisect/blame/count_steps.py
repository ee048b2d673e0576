"""Finds where a count moves in a range. That takes one short run of each commit, where a speed takes many."""

from collections.abc import Sequence
from itertools import accumulate

from trainbisect.base.errors import RevisionSetupError
from trainbisect.experiment.counts import counts_at
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.change import relative_change
from trainbisect.values.counts import LEAST_MOVE
from trainbisect.values.revision import Revision


def where_a_count_moves(experiment: Experiment, revisions: Sequence[Revision], weights: Sequence[float]) -> int | None:
    """The place of a commit across which the count that moved most passes its halfway mark.

    `weights` say how likely each revision after the first is, so that the likeliest are tried first.
    """
    low, high = 0, len(revisions) - 1
    good = _counts(experiment, revisions[low])
    bad = _counts(experiment, revisions[high]) if good else {}
    moves = {name: abs(relative_change(good[name], bad[name])) for name in bad}
    name = max(moves, key=moves.__getitem__, default="")
    if moves.get(name, 0) < LEAST_MOVE:
        return None
    before = [0.0, *accumulate(weights)]
    while high - low > 1:
        half = (before[low] + before[high]) / 2
        middle = min(range(low + 1, high), key=lambda at: abs(before[at] - half))
        if (value := _counts(experiment, revisions[middle]).get(name)) is None:
            return None
        low, high = (middle, high) if abs(value - good[name]) < abs(value - bad[name]) else (low, middle)
    experiment.observer.say(f"{name} moves at {revisions[high].label}, so that commit comes first")
    return high


def _counts(experiment: Experiment, revision: Revision) -> dict[str, float]:
    selector = experiment.selector
    try:
        choice = selector.chosen.get(revision.id) or next(selector.candidates(revision, experiment.source_of))
        return counts_at(experiment, Side(revision, choice))
    except RevisionSetupError:
        return {}
