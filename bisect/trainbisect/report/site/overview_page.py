"""The first page: what is broken, what was, and every series at a glance."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trainbisect.analysis.changes import Analysis, Regression
from trainbisect.analysis.timeline import Timeline
from trainbisect.report.site.series_chart import sparkline
from trainbisect.report.site.templating import render
from trainbisect.values.change import ChangeKind
from trainbisect.values.results import Status, Unreadable
from trainbisect.values.verdict import SearchRecord

# With more configurations than this, a row wraps and gaps no longer line its columns up.
MOST_COLUMNS = 5


@dataclass(frozen=True)
class Row:
    """One metric of one benchmark on one machine. None holds the place of a configuration that lacks it."""

    first: Analysis
    cells: tuple[Analysis | None, ...]


def grouped(regressions: Iterable[Regression]) -> list[list[Regression]]:
    """Largest first. Metrics of one run that broke and recovered together are one regression."""
    groups = defaultdict(list)
    for regression in sorted(regressions, key=lambda each: (-each.cause.size, -each.cause.date.timestamp())):
        series = regression.cause.series
        steps = [(step.good.id, step.bad.id, step.culprit) for step in (regression.cause, regression.fix) if step]
        key = (series.group, series.machine, series.label, *steps)
        groups[key].append(regression)
    return list(groups.values())


def listed_regressions(analyses: Sequence[Analysis]) -> tuple[list[list[Regression]], list[list[Regression]]]:
    """Those still open, and those that were fixed."""
    found = [regression for each in analyses if each.series.is_current for regression in each.regressions]
    return grouped(each for each in found if not each.fix), grouped(each for each in found if each.fix)


def overview_page(
    analyses: Sequence[Analysis],
    searches: Sequence[SearchRecord],
    timeline: Timeline,
    unreadable: Sequence[Unreadable],
    project: str,
) -> str:
    unfixed, fixed = listed_regressions(analyses)
    judged = [each for each in analyses if each.series.is_current and not each.series.has_caveat]
    findings = (finding for each in judged for finding in each.findings if not finding.is_side_effect)
    changes = [finding for finding in findings if finding.kind is ChangeKind.CHANGE]
    return render(
        "overview.html",
        root="",
        project=project,
        revisions=timeline.revisions,
        unfixed=unfixed,
        fixed=fixed,
        changes=sorted(changes, key=lambda finding: -finding.size),
        broken=[each.series for each in judged if _never_ran(each)],
        searches=searches,
        grid=_grid(analyses),
        sparklines={each.series: sparkline(each, timeline) for each in analyses},
        has_caveat=any(each.series.has_caveat for each in analyses),
        unreadable=unreadable,
    )


def _never_ran(analysis: Analysis) -> bool:
    return all(point.result.status is not Status.MEASURED for point in analysis.series.points)


def _grid(analyses: Sequence[Analysis]) -> dict[str, list[list[Row]]]:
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
