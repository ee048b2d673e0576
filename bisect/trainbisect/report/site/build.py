"""Writes the whole site."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trainbisect.analysis.changes import analyse
from trainbisect.analysis.series import build_series
from trainbisect.analysis.side_effects import without_side_effects
from trainbisect.analysis.timeline import Timeline
from trainbisect.report.site.benchmark_page import benchmark_page
from trainbisect.report.site.downloads import write_csv, write_json
from trainbisect.report.site.folder import replacing
from trainbisect.report.site.overview_page import listed_regressions, overview_page
from trainbisect.report.site.search_page import search_page
from trainbisect.report.site.templating import search_address
from trainbisect.values.results import ResultSet, Unreadable
from trainbisect.values.timeline import RepositoryInfo
from trainbisect.values.verdict import SearchRecord


@dataclass(frozen=True)
class SiteSummary:
    index: Path
    revisions: int
    series: int
    searches: int
    open_regressions: int
    fixed_regressions: int
    unreadable: tuple[Unreadable, ...]


def write_site(
    output: Path, results: ResultSet, searches: Sequence[SearchRecord], repository: RepositoryInfo
) -> SiteSummary:
    with replacing(output) as draft:
        timeline = Timeline(results.files, repository)
        analyses = [analyse(series, timeline, searches) for series in build_series(results, timeline)]
        analyses = without_side_effects(analyses, timeline)
        project = timeline.project_name

        def write(address: str, page: str) -> None:
            (draft / address).parent.mkdir(exist_ok=True)
            (draft / address).write_text(page, encoding="utf-8")

        write("index.html", overview_page(analyses, searches, timeline, results.unreadable, project))
        for address, group in itertools.groupby(analyses, lambda analysis: analysis.series.page):
            write(address, benchmark_page(list(group), timeline, results, project))
        for record in searches:
            write(search_address(record), search_page(record, project))
        (draft / "data").mkdir()
        write_csv(draft / "data/results.csv", analyses, timeline)
        write_json(draft / "data/results.json", analyses, timeline)
    unfixed, fixed = listed_regressions(analyses)
    return SiteSummary(
        index=output / "index.html",
        revisions=len(timeline.revisions),
        series=len(analyses),
        searches=len(searches),
        open_regressions=len(unfixed),
        fixed_regressions=len(fixed),
        unreadable=results.unreadable,
    )
