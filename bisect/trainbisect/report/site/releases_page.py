"""The page for someone who upgrades: what differs between two releases, and what is broken in one."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from trainbisect.report.site.event_words import fault_title
from trainbisect.report.site.templating import SiteContext
from trainbisect.report.site.text import movement
from trainbisect.report.values import quantity
from trainbisect.values.change import WORSE_WAY, smallest_step
from trainbisect.values.metric import Value, is_number, kind_of
from trainbisect.values.series import Series

_Values = Sequence[Value | None]  # one for each release


def releases_page(site: SiteContext) -> str:
    """The page's script compares the two that the reader chooses, so it gets every series at every release."""
    found = site.found
    ranks = {name: rank for rank, name in enumerate(found.releases)}
    events: dict[Series, list[dict[str, object]]] = defaultdict(list)
    for event in found.events:
        for each in event.moved:
            if each.affected:
                move = " ".join(movement(each.step.before, each.step.after, each.step.series.metric.unit)).strip()
                name = f"the step at {each.affected[0]} ({move})"
                span = [ranks[each.affected[n]] for n in (0, -1)]
                link = {"name": name, "page": site.page_of(event), "meant": event.expected and event.expected.reason}
                events[each.step.series].append({**link, "span": span})
    series = [
        {
            "title": each.text.title,
            "description": each.text.description,
            "name": " · ".join(filter(None, [each.title, each.metric.name, each.label])),
            "benchmark": each.title,
            "machine": each.machine,
            "page": site.address_of(each),
            "worse": 0 if each.has_caveat else WORSE_WAY[each.metric.direction],
            "least": smallest_step(each.metric.noisy),
            "stretches": list(_stretches(each, values)),
            "events": events[each],
        }
        for each, values in _without_superseded(found.at_releases)
    ]
    affecting = [each for each in found.events if each.affected]
    return site.render(
        "releases.html",
        root="",
        data={"releases": found.releases, "series": series},
        events=sorted(affecting, key=lambda event: -ranks[event.affected[0]] if event.affected else 0),
    )


def _without_superseded(all_series: Mapping[Series, _Values]) -> Iterator[tuple[Series, _Values]]:
    """A series of an edited benchmark is of use only if it has a release that the new one lacks."""

    def name(series: Series) -> object:
        return series.benchmark, series.params, series.machine, series.env_name

    current = {name(series): values for series, values in all_series.items() if series.is_current}
    for series, values in all_series.items():
        newer = None if series.is_current else current.get(name(series))
        if newer is None or any(old is not None and new is None for old, new in zip(values, newer, strict=True)):
            yield series, values


def _stretches(series: Series, values: _Values) -> Iterator[dict[str, object]]:
    """The runs of releases that have one value."""

    def key(each: tuple[int, Value | None]) -> object:
        return each[1] if each[1] is None or is_number(each[1]) else kind_of(each[1])

    for _, run in itertools.groupby(enumerate(values), key):
        ranks, (value, *_) = zip(*run, strict=True)
        if value is not None:
            yield {
                "span": [ranks[0], ranks[-1]],
                "value": value if is_number(value) else None,
                "text": quantity(value, series.metric.unit),
                "fault": fault_title(series, value) if series.is_fault(value) else None,
            }
