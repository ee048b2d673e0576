"""The page of one benchmark: each metric over history, with its configurations side by side."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from trainbisect.report.site.chart import Mark, draw
from trainbisect.report.site.series_chart import numbers, series_chart
from trainbisect.report.site.templating import render
from trainbisect.values.results import Conditions, ResultSet
from trainbisect.values.series import SeriesAnalysis
from trainbisect.values.timeline import Timeline

# Plots share a y axis, so that they compare at a glance, unless that would flatten the lower one.
SHARED_AXIS_RATIO = 3


@dataclass(frozen=True)
class Panel:
    analysis: SeriesAnalysis
    svg: Markup
    marks: frozenset[Mark]


def benchmark_page(analyses: Sequence[SeriesAnalysis], timeline: Timeline, results: ResultSet, project: str) -> str:
    machines = []
    for machine, group in itertools.groupby(analyses, lambda analysis: analysis.series.machine):
        own = list(group)
        places = sorted({timeline.place[point.revision.id] for each in own for point in each.series.points})
        metrics = itertools.groupby(own, lambda analysis: analysis.series.benchmark)
        rows = [_panels(list(row), timeline, places) for _, row in metrics]
        machines.append((machine, results.machines.get(machine, {}), rows, _environments(own)))
    conditions = (point.result.conditions for each in analyses for point in each.series.points)
    return render(
        "benchmark.html",
        root="../",
        project=project,
        first=analyses[0].series,
        machines=machines,
        marks={mark.name for _, _, rows, _ in machines for row in rows for panel in row for mark in panel.marks},
        notes=list(dict.fromkeys(note for each in conditions if each for note in each.notes)),
        analyses=analyses,
        has_releases=bool(timeline.releases),
    )


def _panels(row: Sequence[SeriesAnalysis], timeline: Timeline, places: Sequence[int]) -> list[Panel]:
    values = [numbers(analysis.series.points) for analysis in row]
    middles = [abs(statistics.median_high(own)) for own in values if own]
    shared = bool(middles) and max(middles) <= SHARED_AXIS_RATIO * min(middles)
    everything = [value for own in values for value in own]
    panels = []
    for analysis, own in zip(row, values, strict=True):
        chart = series_chart(analysis, timeline, places, everything if shared else own)
        panels.append(Panel(analysis, draw(chart), frozenset(dot.mark for dot in chart.dots)))
    return panels


def _environments(analyses: Sequence[SeriesAnalysis]) -> list[tuple[Conditions, list[str]]]:
    """Each environment that was used, with the configurations that used it."""
    used: dict[tuple[str | None, ...], tuple[Conditions, dict[str, None]]] = {}
    for analysis in analyses:
        for point in analysis.series.points:
            if (conditions := point.result.conditions) and conditions.environment:
                key = (conditions.environment.key, conditions.gpu, conditions.gpu_driver)
                used.setdefault(key, (conditions, {}))[1][analysis.series.label] = None
    return [(conditions, list(labels)) for conditions, labels in used.values()]
