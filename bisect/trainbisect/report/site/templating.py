"""Fills the templates. Everything is escaped unless it is marked as markup."""

from functools import cache

import jinja2

from trainbisect import __version__
from trainbisect.base.formatting import confidence_text, counted, duration_text, percent
from trainbisect.base.text import web_address
from trainbisect.report.explain import wording as explaining
from trainbisect.report.find.wording import hunk_lines, share_text
from trainbisect.report.site import text
from trainbisect.report.site.flame import flame_boxes
from trainbisect.report.values import quantity
from trainbisect.values.change import needs_caveat, published_kind
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.series import Series

XLA_CPU_CAVEAT = "On xla-cpu the arithmetic stays fp32: it shows whether loss scaling is on, not how fast fp16 is."


def benchmark_address(series: Series) -> str:
    return f"benchmarks/{text.slug(series.group)}.html"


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
    addresses = (benchmark_address, series_anchor, search_address, web_address)
    wording = (shown_kind, needs_caveat, share_text, percent, counted, quantity, confidence_text, duration_text)
    templates.globals.update(
        {function.__name__: function for function in (*addresses, *wording, hunk_lines, flame_boxes)}
    )
    templates.globals.update(text=text, explaining=explaining, caveat=XLA_CPU_CAVEAT, version=__version__)
    return templates


def render(template: str, **context: object) -> str:
    page = _templates().get_template(template).render(context)
    return page.encode(errors="backslashreplace").decode()  # a commit subject need not be valid Unicode
