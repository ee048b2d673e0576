"""A page of one benchmark: each metric over history, with its configurations side by side."""

import itertools
from collections.abc import Sequence

from trainbisect.report.site.panels import MOST_STEPS_LISTED, Panel
from trainbisect.report.site.templating import SiteContext
from trainbisect.values.results import Conditions, ResultSet
from trainbisect.values.series import SeriesAnalysis


def benchmark_page(site: SiteContext, pages: Sequence[Sequence[Panel]], number: int, results: ResultSet) -> str:
    panels = pages[number]
    analyses = [panel.analysis for panel in panels]
    rows = itertools.groupby(panels, lambda p: (p.is_retired, p.analysis.series.machine, p.analysis.series.benchmark))
    machines = [
        (
            name,
            results.machines.get(name, {}),
            _environments([each for each in analyses if each.series.machine == name]),
        )
        for name in dict.fromkeys(each.series.machine for each in analyses)
    ]
    conditions = (point.result.conditions for each in analyses for point in each.series.points)
    everywhere = set.intersection(*(set(panel.analysis.series.params) for page in pages for panel in page))
    return site.render(
        "benchmark.html",
        root="../",
        first=analyses[0].series,
        constants=[each for each in analyses[0].series.params if each in everywhere],
        rows=[list(row) for _, row in rows],
        page=number,
        pages=pages,
        machines=machines,
        marks={mark.name for panel in panels for mark in panel.marks},
        notes=list(dict.fromkeys(note for each in conditions if each for note in each.notes)),
        analyses=analyses,
        most_steps=MOST_STEPS_LISTED,
    )


def _environments(analyses: Sequence[SeriesAnalysis]) -> list[tuple[Conditions, list[str]]]:
    """Each environment that was used, with the configurations that used it."""
    used: dict[tuple[str | None, ...], tuple[Conditions, dict[str, None]]] = {}
    for analysis in analyses:
        for point in analysis.series.points:
            if (conditions := point.result.conditions) and conditions.environment:
                key = (conditions.environment.key, conditions.gpu, conditions.gpu_driver)
                used.setdefault(key, (conditions, {}))[1][analysis.series.label] = None
    return [(conditions, list(labels)) for conditions, labels in used.values()]
