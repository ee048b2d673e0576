"""The page of one search: its verdict, and every measurement that led to it."""

from dataclasses import replace

from markupsafe import Markup

from trainbisect.report.find import wording
from trainbisect.report.site.chart import Chart, Dot, draw, mark_of
from trainbisect.report.site.portable import portable_search
from trainbisect.report.site.templating import SiteContext, render, shown_kind
from trainbisect.report.site.text import day
from trainbisect.report.values import quantity
from trainbisect.report.wording import length_facts
from trainbisect.values.metric import Failure, Metric
from trainbisect.values.records.search import SearchRecord


def standalone(record: SearchRecord) -> str:
    """One file that needs no other, to attach to a bug report."""
    record = portable_search(record)
    return search_page(record, project=record.history, site=None)


def search_page(record: SearchRecord, project: str, site: SiteContext | None) -> str:
    metrics = {change.metric: Metric(change.metric) for change in record.changes}
    metrics.update((outcome.metric.name, outcome.metric) for outcome in record.outcomes)
    charts = [_chart(record, metric) for metric in metrics.values()]
    return render(
        "search.html",
        root="../" if site else None,
        site=site,
        project=project,
        record=record,
        unproved=wording.UNPROVED,
        failing=wording.failing,
        output=wording.output,
        metrics=metrics,
        outcomes={outcome.metric.name: outcome for outcome in record.outcomes},
        plots={chart.metric.name: _plots(chart, record) for chart in charts},
        marks={dot.mark.name for chart in charts for dot in chart.dots},
        culprits=list({change.culprit.id: change.culprit for change in record.changes if change.culprit}.values()),
        places={revision.id: (place, revision) for place, revision in record.measured},
        notes=list(
            dict.fromkeys(
                [
                    *(f"{text.capitalize()}." for _, text in length_facts(record.steps)),
                    *record.notes,
                    *(note for run in record.measurements for note in run.notes),
                ]
            )
        ),
    )


def _plots(chart: Chart, record: SearchRecord) -> list[tuple[str, Markup]]:
    """One plot to scale and one evenly spaced, since a search's points crowd together near its culprit."""
    plots = [("Across the range", draw(chart))] if chart.dots else []
    rank = {place: n for n, place in enumerate(sorted({0, *(place for place, _ in record.measured)}))}
    if chart.dots and 2 < len(rank) <= record.length:
        spread = replace(
            chart,
            name=f"{chart.name}, evenly spaced",
            dots=[replace(dot, x=rank[dot.x]) for dot in chart.dots],
            x_range=(0, len(rank) - 1),
            x_ticks=[(0, record.good.label), (len(rank) - 1, record.bad.label)],
            steps=[(rank[start], rank[stop], kind) for start, stop, kind in chart.steps],
            labels=[(rank[x], label) for x, label in chart.labels],
        )
        plots.append(("The same, evenly spaced", draw(spread)))
    return plots


def _chart(record: SearchRecord, metric: Metric) -> Chart:
    places = {revision.id: (place, revision) for place, revision in record.measured}
    dots = []
    for number, measurement in enumerate(record.measurements, 1):
        if measurement.revision not in places:
            continue
        place, revision = places[measurement.revision]
        value = measurement.value(metric.name)
        mark, height = mark_of(value)
        reading = f"{mark.value}: {value.signature}" if isinstance(value, Failure) else quantity(value, metric.unit)
        tip = f"{reading}\n{revision.label}, {day(revision.date)}, measurement {number}\n{revision.subject[:200]}"
        dots.append(Dot(place, mark, height, tip.strip(), revision))
    steps, labels = [], []
    for change in record.changes:
        known = [places[suspect.id][0] for suspect in change.suspects if suspect.id in places]
        if change.metric == metric.name and known:
            start = max((place for place, _ in record.measured if place < min(known)), default=0)
            steps.append((start, max(known), shown_kind(record, change)))
            labels += [(max(known), change.culprit.label)] if change.culprit else []
    return Chart(
        name=metric.name,
        description=f"{metric.name} at each measured revision",
        metric=metric,
        dots=dots,
        x_range=(0, record.length),
        x_ticks=[(0, record.good.label), (record.length, record.bad.label)],
        y_values=[dot.value for dot in dots if dot.value is not None],
        connect=False,
        steps=steps,
        labels=labels,
    )
