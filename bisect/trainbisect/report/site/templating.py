"""Fills the templates. Everything is escaped unless it is marked as markup."""

from collections.abc import Callable
from functools import cache

import jinja2

from trainbisect import __version__
from trainbisect.base.formatting import confidence_text, counted, duration_text, percent
from trainbisect.base.text import web_address
from trainbisect.report.explain import wording as explaining
from trainbisect.report.find.wording import share_text
from trainbisect.report.site import text
from trainbisect.report.site.changed_words import marked_lines
from trainbisect.report.site.flame import flame_boxes
from trainbisect.report.values import quantity
from trainbisect.values.change import needs_caveat, published_kind
from trainbisect.values.counts import NOT_MEASURED
from trainbisect.values.events import Event, ResultsAnalysis
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.series import Series, SeriesChange

XLA_CPU_CAVEAT = "On xla-cpu the arithmetic stays fp32: it shows whether loss scaling is on, not how fast fp16 is."


def benchmark_address(series: Series, page: int = 0) -> str:
    return f"benchmarks/{text.slug(series.group)}{f'-{page + 1}' * bool(page)}.html"


def event_address(event: Event) -> str:
    """It stays as more series join the event, unless its range narrows."""
    step = event.step
    identity = (event.is_failure, event.culprit and event.culprit.id, event.expected and event.expected.benchmark)
    return f"events/{text.slug(f'{step.good.label}-{step.bad.label}', *identity)}.html"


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


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainbisect.report.site"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    addresses = (benchmark_address, event_address, series_anchor, search_address, web_address)
    wording = (shown_kind, needs_caveat, share_text, percent, counted, quantity, confidence_text, duration_text)
    templates.globals.update(
        {function.__name__: function for function in (*addresses, *wording, marked_lines, flame_boxes)}
    )
    templates.globals.update(text=text, explaining=explaining, caveat=XLA_CPU_CAVEAT, version=__version__)
    templates.globals.update(not_measured=NOT_MEASURED)
    return templates


def render(template: str, **context: object) -> str:
    page = _templates().get_template(template).render(context)
    return page.encode(errors="backslashreplace").decode()  # a commit subject need not be valid Unicode


class SiteContext:
    """What every page of a site may ask about the others."""

    def __init__(self, found: ResultsAnalysis, address_of: Callable[[Series], str]) -> None:
        self.found, self.address_of = found, address_of
        # By identity, since steps hold dictionaries. A fix that closed several events leads to the largest.
        moved = [(each, event) for event in reversed(found.events) for each in event.moved]
        steps = [(step, event) for each, event in moved for step in (each.step, each.fix) if step]
        self._events = {id(each): event for step, event in steps for each in (step, step.found) if each}

    def event_of(self, change: SeriesChange | Change) -> Event | None:
        """The one that this step, or this finding of a search, began or ended."""
        return self._events.get(id(change))

    def render(self, template: str, **context: object) -> str:
        return render(template, site=self, project=self.found.timeline.repository.name, **context)
