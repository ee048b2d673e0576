"""The plot and the sparkline of one series."""

import itertools
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.report.site.chart import Chart, Dot, Mark, mark_of, value_range
from trainbisect.report.site.templating import series_anchor
from trainbisect.report.site.text import day
from trainbisect.report.values import quantity
from trainbisect.values.metric import is_number
from trainbisect.values.results import Status
from trainbisect.values.revision import Revision
from trainbisect.values.series import Point, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

# Up to twice this many points are all drawn. A plot is 300 points wide, so more cannot be told apart.
BUCKETS = 160
SPARKLINE_BUCKETS = 40
# Of steps, bands and changes of environment in one plot: more would cover it.
MOST_MARKS = 40


@dataclass(frozen=True)
class Sparkline:
    """In a box of 100 by 30."""

    path: str
    gaps: tuple[float, ...]  # where a point has no number


def _mark(point: Point) -> tuple[Mark, float | None]:
    return (Mark.SKIPPED, None) if point.result.status is Status.SKIPPED else mark_of(point.value)


def thinned(points: Sequence[Point], buckets: int) -> list[Point]:
    """From each stretch its lowest and highest point, and one of each kind that has no number."""
    if len(points) <= 2 * buckets:
        return list(points)
    kept = {0, len(points) - 1}
    for start, stop in itertools.pairwise(len(points) * n // buckets for n in range(buckets + 1)):
        marks = {n: _mark(points[n]) for n in range(start, stop)}
        numbers = [(value, n) for n, (_, value) in marks.items() if value is not None]
        kept.update({mark: n for n, (mark, value) in marks.items() if value is None}.values())
        kept.update((min(numbers)[1], max(numbers)[1]) if numbers else ())
    return [points[n] for n in sorted(kept)]


def numbers(points: Sequence[Point]) -> list[float]:
    return [point.result.value for point in points if point.result.value is not None and is_number(point.result.value)]


def drawn_steps(analysis: SeriesAnalysis) -> list[SeriesChange]:
    return sorted((*analysis.changes, *analysis.jumps), key=lambda change: -change.size)[:MOST_MARKS]


def _ticks(revisions: Sequence[Revision]) -> list[tuple[float, str]]:
    """Releases go by their names, which are short enough for five, and commits by their days."""
    last = len(revisions) - 1
    parts = 4 if all(each.is_release and len(each.label) <= 8 for each in revisions) else 2 if last >= 8 else 1
    chosen = sorted({last * n // parts for n in range(parts + 1)})
    return [(n, revisions[n].label[:16] if revisions[n].is_release else day(revisions[n].date)) for n in chosen]


def series_chart(
    analysis: SeriesAnalysis, timeline: Timeline, places: Sequence[int], y_values: Sequence[float]
) -> Chart:
    """`places` are those in the timeline that the x axis shows, evenly spaced."""
    series = analysis.series

    def x(commit: str) -> int:
        return bisect_left(places, timeline.place[commit])

    def dot(point: Point) -> Dot:
        revision, result = point
        mark, value = _mark(point)
        reading = mark.value if result.value is None else quantity(result.value, series.metric.unit)
        lines = [f"{reading}: {result.reason}" if result.reason else reading, f"{revision.label}, {day(revision.date)}"]
        if timeline.is_off_branch(revision):
            mark = Mark.OFF_BRANCH if mark is Mark.VALUE else mark
            lines.append(Mark.OFF_BRANCH.value)
        tip = "\n".join([*lines, revision.subject[:200]]).strip()
        return Dot(x(revision.id), mark, value, tip, revision, result.quartiles)

    changes = drawn_steps(analysis)
    shown = {point.revision.id for point in thinned(series.points, BUCKETS)}
    shown.update(end.id for change in changes for end in (change.good, change.bad))
    ends = [point.revision.id for point in analysis.measured]
    last = len(places) - 1
    releases = [(bisect_left(places, place), place, name) for place, name in timeline.releases]
    return Chart(
        name=series_anchor(series),
        description=f"{series.metric.name} over history, {series.label or series.machine}",
        metric=series.metric,
        dots=[dot(point) for point in series.points if point.revision.id in shown],
        x_range=(0, last),
        x_ticks=_ticks([timeline.revisions[place] for place in places]),
        y_values=y_values,
        levels=[
            (x(ends[level.start]), x(ends[level.stop - 1]), level.value, level.spread)
            for level in analysis.levels
            if level.spread
        ][-MOST_MARKS:],
        steps=[(x(change.good.id), x(change.bad.id), change.kind.value) for change in changes],
        labels=[
            (n if places[n] == place else n - 0.5, name)
            for n, place, name in releases
            if places[0] <= place <= places[-1]
        ],
        environment_changes=[x(revision.id) - 0.5 for revision, _ in analysis.environment_changes[-MOST_MARKS:]],
    )


def sparkline(analysis: SeriesAnalysis, timeline: Timeline, axis: Sequence[float]) -> Sparkline:
    on_branch = [point for point in analysis.series.points if not timeline.is_off_branch(point.revision)]
    points = thinned([point for point in on_branch if point.result.status is not Status.SKIPPED], SPARKLINE_BUCKETS)
    low, high = value_range(axis, analysis.series.metric)
    places = [timeline.place[point.revision.id] for point in points]
    path, gaps, pen_down = [], [], False
    for place, point in zip(places, points, strict=True):
        x = round(2 + 96 * (place - places[0]) / (places[-1] - places[0]), 1) if len(places) > 1 else 50
        value = _mark(point)[1]
        if value is None:
            gaps.append(x)
        else:
            y = 27 - 22 * (value - low) / (high - low)
            path.append(f"L{x} {y:.1f}" if pen_down else f"M{x} {y:.1f}h0")
        pen_down = value is not None
    return Sparkline("".join(path), tuple(gaps))
