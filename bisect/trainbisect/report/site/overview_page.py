"""The first page: the events, and then every series at a glance."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from trainbisect.report.site.panels import Panel, Panels
from trainbisect.report.site.series_chart import numbers, sparkline
from trainbisect.report.site.templating import SiteContext
from trainbisect.values.events import EventState
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable

# With more series than these: the benchmarks start folded, then lose their sparklines, and then list no series.
_UNFOLDED, _WITH_SPARKLINES, _LISTED = 40, 200, 1500


def overview_page(
    site: SiteContext, panels: Panels, searches: Sequence[SearchRecord], unreadable: Sequence[Unreadable]
) -> str:
    found, count = site.found, len(site.found.analyses)
    still_open = found.listed(EventState.OPEN, is_failure=False)
    moved = (each for event in found.listed(EventState.OPEN) for each in event.moved if each.state is EventState.OPEN)
    return site.render(
        "overview.html",
        root="",
        revisions=found.timeline.revisions,
        open=[each for each in still_open if each.is_confirmed],
        unconfirmed=[each for each in still_open if not each.is_confirmed],
        failures=found.listed(EventState.OPEN, is_failure=True),
        fixed=found.listed(EventState.FIXED),
        retired=found.listed(EventState.RETIRED),
        expected=[each for each in found.events if each.expected],
        searches=searches,
        grid=_grid(panels),
        worse={each.successor or each.step.series for each in moved},
        # In a row of tiles the series share the axis of their plots. On a card a series has its own.
        shared_sparkline=lambda each: sparkline(panels.of[each].analysis, found.timeline, panels.of[each].axis),
        own_sparkline=lambda each: sparkline(panels.of[each].analysis, found.timeline, numbers(each.points)),
        is_unfolded=count <= _UNFOLDED,
        has_sparklines=count <= _WITH_SPARKLINES,
        lists_series=count <= _LISTED,
        has_caveat=any(each.series.is_emulated for each in found.analyses),
        unreadable=unreadable,
    )


def _grid(panels: Panels) -> dict[str, list[list[list[Panel]]]]:
    """By machine, then benchmark, then metric. Retired series come last, in rows of their own."""
    grid = defaultdict(list)
    for pages in panels.pages:
        own = sorted(itertools.chain(*pages), key=lambda panel: panel.analysis.series.machine)
        for machine, group in itertools.groupby(own, lambda panel: panel.analysis.series.machine):
            rows = itertools.groupby(group, lambda panel: (panel.is_retired, panel.analysis.series.benchmark))
            grid[machine].append([list(row) for _, row in rows])
    return dict(grid)
