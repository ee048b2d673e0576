"""Groups the steps of all series into events."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from trainbisect.analysis.changes import command_for, undoes
from trainbisect.analysis.retirement import successors_of
from trainbisect.values.change import ChangeKind, size_of
from trainbisect.values.events import Event, EventState, Expected, MovedSeries
from trainbisect.values.metric import Failure, finite, is_number
from trainbisect.values.series import Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

# A site has hundreds of series, and on any night some jump a little. One that is shown must be this large, and lie
# this far beyond all but one of the recent points of its level.
_LEAST_JUMP, _BEYOND, _RECENT = math.log(1.25), math.log(1.15), 40
_FAR_LARGER = 2  # in logarithms
_WIDEST_BESIDE_EXACT = 2  # gaps between measured revisions


def regression_events(
    analyses: Sequence[SeriesAnalysis], retired: Collection[Series], timeline: Timeline
) -> list[Event]:
    live: dict[str, dict[Series, SeriesAnalysis]] = defaultdict(dict)
    for each in (each for each in analyses if each.series not in retired):
        live[each.series.benchmark][each.series] = each
    moved: list[MovedSeries] = []
    for each in (each for each in analyses if each.series.is_current):
        if each.series in retired:
            moved += _of_a_retired_series(each, live[each.series.benchmark], timeline)
            continue
        for regression in each.regressions:
            state = EventState.FIXED if regression.fix else EventState.OPEN
            moved.append(MovedSeries(regression.cause, state, regression.fix, regression.cause.command))
        jumps = (jump for jump in each.jumps if jump.kind is ChangeKind.REGRESSION and _is_clear(jump, each, timeline))
        moved += [MovedSeries(jump, EventState.OPEN, None, jump.command, is_confirmed=False) for jump in jumps]
    failures = [each for each in moved if isinstance(each.step.after, Failure)]
    others = [each for each in moved if not isinstance(each.step.after, Failure)]
    return [*grouped(others, timeline), *grouped(failures, timeline)]


def grouped(moved: Sequence[MovedSeries], timeline: Timeline) -> list[Event]:
    """Largest first. The gap between revisions that most steps point to is taken first, with all that cover it."""
    spans = [_places_of(each.step, timeline) for each in moved]
    covering: dict[int, list[int]] = defaultdict(list)
    support: dict[int, float] = defaultdict(float)
    for n, span in enumerate(spans):
        for gap in span:
            covering[gap].append(n)
            support[gap] += 1 / len(span)
    left, events = set(range(len(moved))), []
    vague = {n: _widened(span) for n, span in enumerate(spans) if _is_vague(moved[n], span, timeline)}
    for gap in sorted(support, key=lambda gap: -support[gap]):
        members = [moved[n] for n in covering[gap] if n in left]
        left.difference_update(covering[gap])
        parts = _exact_apart_from_wide(members, timeline)
        groups = [sorted(each, key=_prominence) for part in parts for each in _by_culprit(part)]
        if len(groups) == 1 and len(members) > 1 and not any(map(_is_exact, members)):
            near = [
                n for n, span in vague.items() if n in left and gap in span and moved[n].state is groups[0][0].state
            ]
            groups[0] += [moved[n] for n in near]
            left.difference_update(near)
        events += [Event(tuple(each)) for each in groups]
    return sorted(events, key=lambda event: (-event.weight, -event.step.date.timestamp()))


def _exact_apart_from_wide(members: Sequence[MovedSeries], timeline: Timeline) -> list[Sequence[MovedSeries]]:
    """That an exact step lies somewhere in the wide range of a noisy one says little about a common cause."""
    if not any(map(_is_exact, members)):
        return [members]
    unplaced = (each for each in members if not _is_exact(each) and each.step.culprit is None)
    wide = [each for each in unplaced if len(_places_of(each.step, timeline)) > _WIDEST_BESIDE_EXACT]
    return [part for part in ([each for each in members if each not in wide], wide) if part]


def _is_exact(moved: MovedSeries) -> bool:
    return not moved.step.series.metric.noisy


def _is_vague(moved: MovedSeries, span: range, timeline: Timeline) -> bool:
    """Whether noise hides its place. Among hundreds of such steps, some lie just outside their likely range."""
    places = (timeline.place[point.revision.id] for point in moved.step.series.points)
    is_noisy = moved.step.series.metric.noisy and moved.step.culprit is None
    return bool(is_noisy) and len(span) > 1 and any(place in span[1:] for place in places)


def _widened(span: range) -> range:
    return range(span.start - len(span), span.stop + len(span))


def marked(events: Sequence[Event], entries: Sequence[Expected], timeline: Timeline) -> list[Event]:
    """An entry marks one event, the narrowest that it fits. The series that it does not name stay as an event."""
    events = list(events)
    for entry in entries:
        fitting = {event: named for event in events if (named := _named_by(entry, event, timeline))}
        if fitting:
            event = min(fitting, key=lambda each: (each.culprit is None, len(_places_of(each.step, timeline))))
            rest, at = tuple(each for each in event.moved if each not in fitting[event]), events.index(event)
            events[at : at + 1] = [Event(fitting[event], entry), *[Event(rest)] * bool(rest)]
    return events


def _named_by(entry: Expected, event: Event, timeline: Timeline) -> tuple[MovedSeries, ...]:
    """Any commit of a step's range will do, since the range narrows as results are added."""

    def is_meant(name: str) -> bool:
        commit = entry.commit
        return name == commit or (len(name) >= 40 and len(commit) >= 7 and name.startswith(commit.lower()))

    def holds(step: SeriesChange) -> bool:
        if step.culprit:
            merge = step.found and step.found.merge
            return any(is_meant(each.id) for each in (step.culprit, step.bad, merge) if each)
        inside = [timeline.revisions[place + 1] for place in _places_of(step, timeline)]
        return any(is_meant(each.id) for each in (*inside, *timeline.suspects(step.good, step.bad)))

    if event.expected or event.is_failure != (entry.kind == "failure"):
        return ()
    is_culprit = event.culprit is not None and is_meant(event.culprit.id)
    named = (each for each in event.moved if fnmatchcase(each.step.series.benchmark, entry.benchmark))
    return tuple(each for each in named if is_culprit or holds(each.step))


def _places_of(step: SeriesChange, timeline: Timeline) -> range:
    return range(timeline.place[step.good.id], timeline.place[step.bad.id])


def _by_culprit(members: Sequence[MovedSeries]) -> list[list[MovedSeries]]:
    """With several culprits in one range, a step that no search has covered is put with none of them."""
    groups: dict[str | None, list[MovedSeries]] = defaultdict(list)
    for each in members:
        groups[each.step.culprit.id if each.step.culprit else None].append(each)
    if len(groups.keys() - {None}) > 1:
        return list(groups.values())
    # Nor does a far larger step pass as the doing of a small one's culprit. It needs a search of its own.
    proved = max((each.step.size for each in members if each.step.culprit), default=math.inf)
    apart = [each for each in groups[None] if each.step.size > _FAR_LARGER * proved and each.step.commits != 1]
    return [each for each in ([each for each in members if each not in apart], apart) if each]


def _prominence(moved: MovedSeries) -> tuple[object, ...]:
    order = (EventState.OPEN, EventState.FIXED, EventState.RETIRED)
    return order.index(moved.state), not moved.is_confirmed, moved.step.culprit is None, -moved.finite_size


def _of_a_retired_series(
    analysis: SeriesAnalysis, live: dict[Series, SeriesAnalysis], timeline: Timeline
) -> Iterator[MovedSeries]:
    series = analysis.series
    successors = [live[each] for each in successors_of(series, list(live), timeline)] if analysis.regressions else []
    for regression in analysis.regressions:
        step = regression.cause
        if regression.fix:
            yield MovedSeries(step, EventState.FIXED, regression.fix)
        elif successor := next((each.series for each in successors if _carries_on(each, analysis, step)), None):
            command = command_for(successor, step.good, step.bad, timeline)
            yield MovedSeries(step, EventState.OPEN, None, command, successor)
        else:
            yield MovedSeries(step, EventState.RETIRED)


def _carries_on(successor: SeriesAnalysis, retired: SeriesAnalysis, step: SeriesChange) -> bool:
    """Whether it began about where the retired series ended, and has never been as good as before the step."""
    levels = [level.value for level in successor.levels]
    if not (levels and is_number(step.after)) or any(undoes(each, step, step.series.metric) for each in levels):
        return False
    return size_of(retired.levels[-1].value, levels[0]) < step.size / 2


def _is_clear(jump: SeriesChange, analysis: SeriesAnalysis, timeline: Timeline) -> bool:
    """Whether a jump among the newest points is large, and lies well beyond the points before it."""
    start = timeline.place[jump.good.id]
    level = analysis.measured[analysis.levels[-1].start :]
    recent = sorted(finite(each.value for each in level if timeline.place[each.revision.id] <= start)[-_RECENT:])
    if not (is_number(jump.before) and is_number(jump.after)) or jump.size < _LEAST_JUMP or jump.is_refuted:
        return False
    recent = recent[1:-1] or recent
    furthest = recent[-1] if jump.after > jump.before else recent[0]
    return replace(jump, before=furthest).size >= _BEYOND and (jump.after > furthest) == (jump.after > jump.before)
