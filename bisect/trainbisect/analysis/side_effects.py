"""Tells a regression from the side effect of a fix: a bug that skips work also saves memory, until it is fixed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.analysis.changes import regressions_of, undoes
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import is_number
from trainbisect.values.series import SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline


def without_side_effects(analyses: Sequence[SeriesAnalysis], timeline: Timeline) -> list[SeriesAnalysis]:
    """A gain that came with another metric's regression and went with its fix is neither better nor worse."""
    runs = defaultdict(list)
    for each in analyses:
        series = each.series
        runs[series.group, series.machine, series.env_name, series.params, series.is_current].append(each)
    settled = {each.series: each for run in runs.values() for each in _settled(run, timeline)}
    return [settled[each.series] for each in analyses]


def _settled(run: Sequence[SeriesAnalysis], timeline: Timeline) -> list[SeriesAnalysis]:
    current = {each.series: each for each in run}
    losses = [regression.cause for each in run for regression in each.regressions]
    # Oldest first, so that the price of a fix cannot in turn excuse the bug's return.
    for loss in sorted(losses, key=lambda change: timeline.place[change.bad.id]):
        own = current[loss.series]
        if gain := _gain_given_back(loss, own, [each for each in current.values() if each is not own], timeline):
            changes = tuple(
                replace(each, kind=ChangeKind.CHANGE, is_side_effect=True) if each is gain or each is loss else each
                for each in own.changes
            )
            regressions = regressions_of(changes, own.series.metric)
            current[loss.series] = replace(own, changes=changes, regressions=regressions)
    return list(current.values())


def _gain_given_back(
    loss: SeriesChange, own: SeriesAnalysis, others: Sequence[SeriesAnalysis], timeline: Timeline
) -> SeriesChange | None:
    place = timeline.place

    def coincide(one: SeriesChange, other: SeriesChange) -> bool:
        if one.culprit and other.culprit:  # which a search has told apart, if they only share a range
            return one.culprit.id == other.culprit.id
        return place[one.good.id] < place[other.bad.id] and place[other.good.id] < place[one.bad.id]

    bugs = [each.cause for other in others for each in other.regressions if each.fix and coincide(each.fix, loss)]
    if not bugs:
        return None
    gains = (
        gain
        for gain in own.changes
        if gain.kind is ChangeKind.IMPROVEMENT
        and place[gain.bad.id] <= place[loss.good.id]
        and is_number(gain.before)
        and is_number(gain.after)
        and is_number(loss.after)
        and abs(loss.after - gain.before) < abs(loss.after - gain.after)  # most of the gain is gone
        and any(coincide(bug, gain) for bug in bugs)
        and undoes(loss.after, gain, own.series.metric)
    )
    return next(gains, None)
