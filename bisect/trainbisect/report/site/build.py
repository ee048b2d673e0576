"""Writes the whole site."""

from collections.abc import Sequence
from pathlib import Path

from trainbisect.report.site.benchmark_page import benchmark_page
from trainbisect.report.site.downloads import write_csv, write_json
from trainbisect.report.site.event_page import event_page
from trainbisect.report.site.folder import replacing
from trainbisect.report.site.overview_page import overview_page
from trainbisect.report.site.panels import Panels
from trainbisect.report.site.releases_page import releases_page
from trainbisect.report.site.search_page import search_page
from trainbisect.report.site.templating import SiteContext, benchmark_address, search_address
from trainbisect.values.events import ResultsAnalysis
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import ResultSet


def write_site(output: Path, results: ResultSet, searches: Sequence[SearchRecord], found: ResultsAnalysis) -> None:
    with replacing(output) as draft:

        def write(address: str, page: str) -> None:
            (draft / address).parent.mkdir(exist_ok=True)
            (draft / address).write_text(page, encoding="utf-8")

        panels = Panels(found.analyses, found.retired, found.timeline)
        site = SiteContext(found, panels.address)
        write("index.html", overview_page(site, panels, searches, results.unreadable))
        write("releases.html", releases_page(site))
        for pages in panels.pages:
            for number, page in enumerate(pages):
                write(benchmark_address(page[0].analysis.series, number), benchmark_page(site, pages, number, results))
        for event in found.events:
            write(site.page_of(event), event_page(site, event, panels))
        for record in reversed(searches):  # where two ask the same of two versions of a benchmark, the newer stays
            write(search_address(record), search_page(record, found.timeline.repository.name, site))
        (draft / "data").mkdir()
        write_csv(draft / "data/results.csv", found.analyses, found.timeline)
        write_json(draft / "data/results.json", site)
