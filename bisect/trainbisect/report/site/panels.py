"""Draws each series once, and shares the plots of a benchmark out over pages that a phone can load."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from trainbisect.report.site.chart import Mark, draw, with_own_steps
from trainbisect.report.site.series_chart import drawn_steps, numbers, series_chart
from trainbisect.report.site.templating import benchmark_address, series_anchor
from trainbisect.values.metric import Direction, is_number, is_speed
from trainbisect.values.series import Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

# Other plots share a y axis unless that would flatten the lower one. Throughputs are there to be compared.
_SHARED_AXIS_RATIO = 3
_PAGE_BYTES = 800_000
MOST_STEPS_LISTED = 5  # under a plot
_BYTES_OF_A_STEP = 900


@dataclass(frozen=True)
class Panel:
    analysis: SeriesAnalysis
    svg: Markup
    marks: frozenset[Mark]
    is_retired: bool
    axis: Sequence[float]  # the values that its y axis covers
    ratio: tuple[float, Series] | None  # of its throughput to that of the first beside it

    def marking(self, steps: Sequence[SeriesChange]) -> Markup:
        """The plot, with those of these steps that it shows set off from the others."""
        own = set(map(id, steps))
        return with_own_steps(self.svg, [n for n, step in enumerate(drawn_steps(self.analysis)) if id(step) in own])


class Panels:
    def __init__(self, analyses: Sequence[SeriesAnalysis], retired: Collection[Series], timeline: Timeline) -> None:
        self.pages: list[list[list[Panel]]] = []  # for each group
        self.of: dict[Series, Panel] = {}
        self._addresses: dict[Series, str] = {}
        for _, members in itertools.groupby(analyses, lambda each: each.series.group):
            in_order = sorted(members, key=lambda each: each.series in retired)
            self.pages.append(_paged(list(_drawn(in_order, retired, timeline))))
            for number, page in enumerate(self.pages[-1]):
                for panel in page:
                    series = panel.analysis.series
                    self.of[series] = panel
                    self._addresses[series] = f"{benchmark_address(series, number)}#{series_anchor(series)}"

    def address(self, series: Series) -> str:
        return self._addresses[series]


def _drawn(group: Sequence[SeriesAnalysis], retired: Collection[Series], timeline: Timeline) -> Iterator[Panel]:
    for (is_retired, _), members in itertools.groupby(
        group, lambda each: (each.series in retired, each.series.machine)
    ):
        own = list(members)
        places = sorted({timeline.place[point.revision.id] for each in own for point in each.series.points})
        for _, row in itertools.groupby(own, lambda each: each.series.benchmark):
            yield from _row(list(row), is_retired, timeline, places)


def _row(row: Sequence[SeriesAnalysis], is_retired: bool, timeline: Timeline, places: Sequence[int]) -> Iterator[Panel]:
    metric, values = row[0].series.metric, [numbers(each.series.points) for each in row]
    is_throughput = metric.direction is Direction.HIGHER_IS_BETTER and is_speed(metric.name, metric.unit)
    levels = {each.series: each.level for each in row if is_number(each.level) and each.level > 0}
    # An exact series has no spikes, so its highest value counts, though it may have fallen far since.
    heights = [max(own) for own in values if own] if metric.noisy is False else list(levels.values())
    is_shared = is_throughput or (bool(levels) and max(heights) <= _SHARED_AXIS_RATIO * min(heights))
    extremes = [extreme(own) for own in values if own for extreme in (min, max)]
    comparable = [series for series in levels if is_throughput and not series.has_caveat]
    for analysis, own in zip(row, values, strict=True):
        series, axis = analysis.series, extremes if is_shared and len(row) > 1 else own
        chart = series_chart(analysis, timeline, places, axis)
        ratio = (levels[series] / levels[comparable[0]], comparable[0]) if series in comparable[1:] else None
        yield Panel(analysis, draw(chart), frozenset(dot.mark for dot in chart.dots), is_retired, axis, ratio)


def _paged(panels: Sequence[Panel]) -> list[list[Panel]]:
    pages: list[list[Panel]] = [[]]
    room = _PAGE_BYTES
    for panel in panels:
        size = len(panel.svg.encode(errors="replace"))
        size += _BYTES_OF_A_STEP * (1 + min(len(panel.analysis.changes), MOST_STEPS_LISTED))
        if size > room and pages[-1]:
            pages.append([])
            room = _PAGE_BYTES
        pages[-1].append(panel)
        room -= size
    return pages
