"""Fills the templates. Everything is escaped unless it is marked as markup."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from trainbisect import __version__
from trainbisect.base.formatting import confidence_text, counted, duration_text, percent
from trainbisect.base.text import web_address
from trainbisect.report.explain import wording as explaining
from trainbisect.report.find.wording import share_text
from trainbisect.report.for_others import title_parts, with_links
from trainbisect.report.site import event_words, text
from trainbisect.report.site.changed_words import marked_lines
from trainbisect.report.site.flame import flame_boxes
from trainbisect.report.values import quantity
from trainbisect.values.change import is_emulated, needs_caveat, published_kind
from trainbisect.values.counts import NOT_MEASURED
from trainbisect.values.events import Event, MovedSeries, ResultsAnalysis
from trainbisect.values.records.search import Change, MetricOutcome, SearchRecord
from trainbisect.values.series import Series, SeriesChange

XLA_CPU_CAVEAT = (
    "On xla-cpu the arithmetic stays fp32: it shows whether loss scaling is on, and not the speed or the loss of fp16."
)


def benchmark_address(series: Series, page: int = 0) -> str:
    return f"benchmarks/{text.slug(series.group)}{f'-{page + 1}' * bool(page)}.html"


def _event_addresses(events: Sequence[Event]) -> dict[Event, str]:
    """Each stays as more series join its event, unless the range narrows."""
    addresses: dict[str, Event] = {}
    for event in sorted(events, key=lambda each: each.open_part is not None):
        identity = [event.is_failure, event.culprit and event.culprit.id, event.expected and event.expected.benchmark]
        while (address := f"events/{text.slug(f'{event.good.label}-{event.bad.label}', *identity)}.html") in addresses:
            identity.append("another")
        addresses[address] = event
    return {event: address for address, event in addresses.items()}


def series_anchor(series: Series) -> str:
    identity = (series.benchmark, series.version, series.params, series.machine, series.env_name)
    return text.slug(series.metric.name, *identity)


def search_address(record: SearchRecord) -> str:
    metrics = [outcome.metric.name for outcome in record.outcomes]
    name = f"{record.good.label}-{record.bad.label}"
    return f"searches/{text.slug(name, record.history, record.workload, record.machine.name, metrics)}.html"


def shown_kind(record: SearchRecord, change: Change) -> str:
    metrics = (outcome.metric for outcome in record.outcomes if outcome.metric.name == change.metric)
    return next((published_kind(*change.values, each, record.params) for each in metrics), change.kind).value


def filter_words(words: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(" ".join(words).split()))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainbisect.report.site"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    addresses = (benchmark_address, series_anchor, search_address, web_address, with_links, title_parts)
    wording = (shown_kind, needs_caveat, share_text, percent, counted, quantity, confidence_text, duration_text)
    others = (marked_lines, flame_boxes, is_emulated, filter_words)
    templates.globals.update({function.__name__: function for function in (*addresses, *wording, *others)})
    templates.globals.update(text=text, explaining=explaining, caveat=XLA_CPU_CAVEAT, version=__version__)
    templates.globals.update(not_measured=NOT_MEASURED, words=event_words)
    templates.filters.update(series_words=event_words.series_words)
    return templates


def render(template: str, **context: object) -> str:
    page = _templates().get_template(template).render(context)
    return page.encode(errors="backslashreplace").decode()  # a commit subject need not be valid Unicode


@dataclass(frozen=True)
class EventRole:
    """The part that a step, or a search's finding, has in an event."""

    event: Event
    moved: MovedSeries
    is_fix: bool


class SiteContext:
    """What every page of a site may ask about the others."""

    def __init__(self, found: ResultsAnalysis, address_of: Callable[[Series], str]) -> None:
        self.found, self.address_of = found, address_of
        self._pages = _event_addresses(found.events)
        # By identity, since steps hold dictionaries. One fix may close several events.
        self._roles: dict[int, dict[Event, EventRole]] = {}
        for event, moved in ((whole, each) for whole in found.events for each in whole.moved):
            for step in filter(None, (moved.step, moved.fix)):
                for each in (step, *_findings_behind(step)):
                    self._roles.setdefault(id(each), {}).setdefault(event, EventRole(event, moved, step is moved.fix))

    def page_of(self, event: Event) -> str:
        return self._pages[event]

    def role_of(self, finding: SeriesChange | Change | MetricOutcome) -> EventRole | None:
        """In its largest event."""
        return next(iter(self.roles_of(finding)), None)

    def roles_of(self, finding: SeriesChange | Change | MetricOutcome) -> list[EventRole]:
        return list(self._roles.get(id(finding), {}).values())

    def render(self, template: str, **context: object) -> str:
        return render(template, site=self, project=self.found.timeline.repository.name, **context)


def _findings_behind(step: SeriesChange) -> list[Change | MetricOutcome]:
    name = step.series.metric.name
    commits = [each for each in step.commit_search.changes if each.metric == name] if step.commit_search else []
    doubts = [each for each in step.checked_by.outcomes if each.metric.name == name] if step.checked_by else []
    return [*filter(None, [step.found]), *commits, *doubts]
