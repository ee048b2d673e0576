"""Groups the steps of all series into events."""

import itertools
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from trainbisect.analysis.changes import command_for, undoes
from trainbisect.analysis.retirement import successors_of
from trainbisect.values.change import ChangeKind, size_of
from trainbisect.values.events import Event, EventState, Expected, MovedSeries
from trainbisect.values.metric import Failure, is_number
from trainbisect.values.series import Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

_FAR_LARGER = 2  # in logarithms
_WIDEST_BESIDE_EXACT = 2  # gaps between measured revisions


def regression_events(
    analyses: Sequence[SeriesAnalysis], retired: Collection[Series], timeline: Timeline
) -> list[Event]:
    live: dict[str, dict[Series, SeriesAnalysis]] = defaultdict(dict)
    for each in (each for each in analyses if each.series not in retired):
        live[each.series.benchmark][each.series] = each
    moved: list[MovedSeries] = []
    for each in analyses:
        if each.series in retired:
            moved += _of_a_retired_series(each, live[each.series.benchmark], timeline)
            continue
        for regression in each.regressions:
            state, now = (EventState.FIXED, None) if regression.fix else (EventState.OPEN, each.level)
            moved.append(MovedSeries(regression.cause, state, regression.fix, regression.cause.command, now=now))
        jumps = (jump for jump in each.jumps if jump.kind is ChangeKind.REGRESSION)
        moved += [MovedSeries(jump, EventState.OPEN, None, jump.command, is_confirmed=False) for jump in jumps]
    failures = [each for each in moved if isinstance(each.step.after, Failure)]
    others = [each for each in moved if not isinstance(each.step.after, Failure)]
    return [*grouped(others, timeline), *grouped(failures, timeline)]


def grouped(moved: Sequence[MovedSeries], timeline: Timeline) -> list[Event]:
    """Largest first. Commits and releases are two histories, and share no range. Nor does a drift with a step."""
    events = []
    for is_commit, is_gradual in itertools.product((True, False), repeat=2):
        places = [place for place, revision in enumerate(timeline.revisions) if revision.is_commit == is_commit]
        own = [each for each in moved if (each.step.bad.is_commit, each.step.is_gradual) == (is_commit, is_gradual)]
        spans = [_gaps_of(each.step, timeline, places) for each in own]
        best = [bisect_left(places, timeline.place[(each.step.likeliest or each.step.bad).id]) - 1 for each in own]
        events += [_event(members, timeline) for members in _sharing_a_gap(own, spans, best)]
    return _ranked(events)


def _ranked(events: Sequence[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (-event.weight, -event.step.date.timestamp()))


def _gaps_of(step: SeriesChange, timeline: Timeline, places: Sequence[int]) -> range:
    """The gaps between measured revisions in which the step may lie. Gap n follows the revision at `places[n]`."""
    first, last = (bisect_left(places, timeline.place[end.id]) for end in (step.good, step.bad))
    for gap in range(first, last) if step.culprit and last - first > 1 else ():
        ends = timeline.revisions[places[gap]], timeline.revisions[places[gap + 1]]
        if step.culprit and timeline.lies_between(step.culprit, *ends, found_between=ends):
            return range(gap, gap + 1)
    return range(first, max(last, first + 1))


def _sharing_a_gap(
    moved: Sequence[MovedSeries], spans: Sequence[range], best: Sequence[int]
) -> Iterator[list[MovedSeries]]:
    """Gaps are chosen, those that most steps point to first, until every step covers one.

    A step that covers several goes to the one nearest its own `best` gap.
    """
    covering: dict[int, list[int]] = defaultdict(list)
    support: dict[int, float] = defaultdict(float)
    for n, span in enumerate(spans):
        for gap in span:
            covering[gap].append(n)
            support[gap] += 1 / len(span)
    left, chosen = set(range(len(moved))), []
    for gap in sorted(support, key=lambda gap: -support[gap]):
        if not left.isdisjoint(covering[gap]):
            chosen.append(gap)
            left.difference_update(covering[gap])
    at: dict[int, list[tuple[MovedSeries, range]]] = defaultdict(list)
    for each, span, own in zip(moved, spans, best, strict=True):
        covered = [gap for gap in chosen if gap in span]
        is_placed = each.step.series.metric.noisy and each.step.likeliest
        at[min(covered, key=lambda gap: abs(gap - own)) if is_placed else covered[0]].append((each, span))
    for members in at.values():
        for part in _exact_apart_from_wide(members):
            yield from _by_culprit(part)


def _exact_apart_from_wide(members: Sequence[tuple[MovedSeries, range]]) -> list[list[MovedSeries]]:
    """That an exact step lies somewhere in a wide range says little about a common cause."""

    def is_wide(moved: MovedSeries, span: range) -> bool:
        return moved.step.culprit is None and len(span) > _WIDEST_BESIDE_EXACT

    has_exact = any(not each.step.series.metric.noisy and not is_wide(each, span) for each, span in members)
    parts: dict[object, list[MovedSeries]] = defaultdict(list)
    for each, span in members:
        if not is_wide(each, span):
            parts["narrow"].append(each)
        elif each.step.series.metric.noisy:
            parts["wide" if has_exact else "narrow"].append(each)
        else:  # it was seldom measured, and may hold several steps
            parts[span].append(each)
    return list(parts.values())


def _event(members: Sequence[MovedSeries], timeline: Timeline) -> Event:
    # A step lies in the part that all ranges share, and a drift takes the whole of its own.
    first, last = (min, max) if members[0].step.is_gradual else (max, min)
    good = first((each.step.good for each in members), key=lambda end: timeline.place[end.id])
    bad = last((each.step.bad for each in members), key=lambda end: timeline.place[end.id])

    def narrowed(each: MovedSeries) -> MovedSeries:
        series = each.successor or each.step.series
        return replace(each, command=command_for(series, good, bad, timeline)) if each.command else each

    proved = {each.step.series.workload for each in members if each.step.culprit}
    moved = sorted(map(narrowed, members), key=lambda each: _prominence(each, proved))
    return Event(tuple(moved), good, bad, timeline.commits_between(good, bad))


def with_fixed_series_apart(events: Sequence[Event]) -> list[Event]:
    """An event has one state. Where only some series of a range have recovered, they are a fixed event of their own."""
    parts = []
    for event in events:
        fixed = tuple(each for each in event.moved if each.state is EventState.FIXED)
        if fixed and event.state is EventState.OPEN and not event.expected:
            still_open = replace(event, moved=tuple(each for each in event.moved if each.state is not EventState.FIXED))
            parts += [still_open, replace(event, moved=fixed, open_part=still_open)]
        else:
            parts.append(event)
    return sorted(_ranked(parts), key=lambda event: event.is_failure)


def marked(events: Sequence[Event], entries: Sequence[Expected], timeline: Timeline) -> list[Event]:
    """An entry marks one event, the narrowest that it fits. The series that it does not name stay as an event."""
    events = list(events)
    for entry in entries:
        fitting = {event: named for event in events if (named := _named_by(entry, event, timeline))}
        if fitting:
            event = min(fitting, key=lambda each: (each.culprit is None, len(_places_of(each, timeline))))
            rest, at = tuple(each for each in event.moved if each not in fitting[event]), events.index(event)
            events[at : at + 1] = [replace(event, moved=fitting[event], expected=entry)]
            if rest:
                events.insert(at + 1, replace(event, moved=rest))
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


def _places_of(step: SeriesChange | Event, timeline: Timeline) -> range:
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


def _prominence(moved: MovedSeries, proved: Collection[object]) -> tuple[object, ...]:
    """An event's title stands beside its culprit, so a workload for which that is `proved` comes first."""
    order = (EventState.OPEN, EventState.FIXED, EventState.RETIRED)
    # A series that flips shows too large a step, if it happens to flip there too.
    surely = moved.finite_size - 2 * moved.step.noise
    from_zero = abs(moved.step.after) if moved.step.before == 0 and is_number(moved.step.after) else 0
    is_fault, is_unproved = moved.step.series.is_fault(moved.step.after), moved.step.series.workload not in proved
    return order.index(moved.state), not moved.is_confirmed, is_unproved, not is_fault, -surely, -from_zero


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
