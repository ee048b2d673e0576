"""Writes the whole site."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from trainbisect.report.site.benchmark_page import benchmark_page
from trainbisect.report.site.downloads import write_csv, write_json
from trainbisect.report.site.folder import replacing
from trainbisect.report.site.overview_page import overview_page
from trainbisect.report.site.search_page import search_page
from trainbisect.report.site.templating import benchmark_address, search_address
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import ResultSet
from trainbisect.values.series import ResultsAnalysis


def write_site(output: Path, results: ResultSet, searches: Sequence[SearchRecord], found: ResultsAnalysis) -> None:
    analyses, timeline, project = found.analyses, found.timeline, found.timeline.repository.name
    with replacing(output) as draft:

        def write(address: str, page: str) -> None:
            (draft / address).parent.mkdir(exist_ok=True)
            (draft / address).write_text(page, encoding="utf-8")

        write("index.html", overview_page(found, searches, results.unreadable))
        for address, group in itertools.groupby(analyses, lambda analysis: benchmark_address(analysis.series)):
            write(address, benchmark_page(list(group), timeline, results, project))
        for record in searches:
            write(search_address(record), search_page(record, project))
        (draft / "data").mkdir()
        write_csv(draft / "data/results.csv", analyses, timeline)
        write_json(draft / "data/results.json", analyses, timeline)
