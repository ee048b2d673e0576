"""The site's data as CSV and JSON."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trainbisect.report.site.event_words import title
from trainbisect.report.site.templating import SiteContext
from trainbisect.report.values import to_json
from trainbisect.values.events import Event
from trainbisect.values.series import Point, Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

SCHEMA = 1
_SERIES_COLUMNS = ("benchmark", "version", "params", "unit", "machine", "environment")


def write_csv(path: Path, analyses: Sequence[SeriesAnalysis], timeline: Timeline) -> None:
    revisions = {each.id: [_inert(each.id), each.date.isoformat(), _inert(each.subject)] for each in timeline.revisions}
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow([*_SERIES_COLUMNS, "revision", "date", "subject", "status", "value", "q25", "q75", "reason"])
        for series in (analysis.series for analysis in analyses):
            params = ", ".join(f"{name}={value}" for name, value in series.params)
            about = series.benchmark, series.version or "", params, series.metric.unit, series.machine, series.env_name
            start = list(map(_inert, about))
            for revision, result in series.points:
                numbers = (result.value, *(result.quartiles or (None, None)))
                table.writerow([*start, *revisions[revision.id], result.status.value, *numbers, _inert(result.reason)])


def write_json(path: Path, site: SiteContext) -> None:
    found = site.found
    revisions = [
        {"id": each.id, "date": each.date.isoformat(), "subject": each.subject, "url": each.url}
        for each in found.timeline.revisions
    ]
    series = [_series(each) | {"retired": each.series in found.retired} for each in found.analyses]
    events = [_event(each) | {"page": site.page_of(each)} for each in found.events]
    document = {"schema": SCHEMA, "revisions": revisions, "series": series, "events": events}
    path.write_text(json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")


def _inert(text: str) -> str:
    """Put an apostrophe before a cell that starts like a formula, which a spreadsheet would otherwise run."""
    text = text.replace("\0", "")  # which Python 3.10's csv refuses
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def _event(event: Event) -> dict[str, Any]:
    return {
        "title": title(event),
        "good": event.good.id,
        "bad": event.bad.id,
        "state": event.state.value,
        "kind": "failure" if event.is_failure else "regression",
        "confirmed": event.is_confirmed,
        "culprit": event.culprit and event.culprit.id,
        "expected": event.expected and {"reason": event.expected.reason, "link": event.expected.link},
        "series": [
            _identity(each.step.series)
            | _step(each.step)
            | {"state": each.state.value, "fix": each.fix and _step(each.fix), "releases": each.affected}
            for each in event.moved
        ],
        "command": event.command,
        "releases": event.affected,
    }


def _identity(series: Series) -> dict[str, Any]:
    return {
        "benchmark": series.benchmark,
        "version": series.version,
        "metric": series.metric.name,
        "unit": series.metric.unit,
        "better": series.metric.direction.value,
        "params": dict(series.params),
        "machine": series.machine,
        "environment": series.env_name,
    }


def _series(analysis: SeriesAnalysis) -> dict[str, Any]:
    series = analysis.series
    return _identity(series) | {
        "values": {point.revision.id: _value(point) for point in series.points},
        "steps": [_step(change) for change in analysis.changes],
    }


def _value(point: Point) -> object:
    return point.result.status.value if point.result.value is None else to_json(point.result.value)


def _step(change: SeriesChange) -> dict[str, Any]:
    return {
        "kind": change.kind.value,
        "before": to_json(change.before),
        "after": to_json(change.after),
        "range": [change.good.id, change.bad.id],
        "culprit": change.culprit.id if change.culprit else None,
        "environment_change": change.environment_change or None,
        "refuted": change.is_refuted,
    }
