"""The first page: what is broken, what was, and every series at a glance."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.report.site.series_chart import sparkline
from trainbisect.report.site.templating import render
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable
from trainbisect.values.series import ResultsAnalysis, SeriesAnalysis

# With more configurations than this, a row wraps and gaps no longer line its columns up.
MOST_COLUMNS = 5


@dataclass(frozen=True)
class Row:
    """One metric of one benchmark on one machine. None holds the place of a configuration that lacks it."""

    first: SeriesAnalysis
    cells: tuple[SeriesAnalysis | None, ...]


def overview_page(found: ResultsAnalysis, searches: Sequence[SearchRecord], unreadable: Sequence[Unreadable]) -> str:
    return render(
        "overview.html",
        root="",
        project=found.timeline.repository.name,
        revisions=found.timeline.revisions,
        unfixed=found.unfixed,
        fixed=found.fixed,
        changes=found.other_changes,
        broken=found.never_ran,
        searches=searches,
        grid=_grid(found.analyses),
        sparklines={each.series: sparkline(each, found.timeline) for each in found.analyses},
        has_caveat=any(each.series.has_caveat for each in found.analyses),
        unreadable=unreadable,
    )


def _grid(analyses: Sequence[SeriesAnalysis]) -> dict[str, list[list[Row]]]:
    """By machine, then benchmark, then metric."""
    grid = defaultdict(list)
    for (_, machine), group in itertools.groupby(analyses, lambda each: (each.series.group, each.series.machine)):
        own = list(group)
        columns = list(dict.fromkeys(each.series.label for each in own))
        rows = []
        for _, members in itertools.groupby(own, lambda each: each.series.benchmark):
            row = list(members)
            by_label = {each.series.label: each for each in row}
            aligned = len(columns) <= MOST_COLUMNS and len(by_label) == len(row)
            rows.append(Row(row[0], tuple(map(by_label.get, columns) if aligned else row)))
        grid[machine].append(rows)
    return dict(grid)
