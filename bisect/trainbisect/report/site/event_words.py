"""An event in words: its title, the releases that it affects, and what a filter finds it by."""

import math
from collections.abc import Iterator, Sequence

from trainbisect.report.site.text import day
from trainbisect.values.events import Event, EventState, MovedSeries
from trainbisect.values.metric import Failure, Value, is_number
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.series import Series

_MOST_HIGHLIGHTS = 3


def title(event: Event) -> str:
    step, series = event.step, event.step.series
    if series.is_fault(step.after) and not (series.is_fault(step.before) and is_number(step.before)):
        return fault_title(series, step.after)
    if not (is_number(step.before) and is_number(step.after)):
        return f"{series.text.title} changes in {workload(series)}"
    move = ("rises" if step.after > step.before else "falls") + (" gradually" if step.is_gradual else "")
    return f"{series.text.title} {move} in {workload(series)}"


def workload(series: Series) -> str:
    """Its benchmark, with its model if it has one: that says most about who is affected."""
    model = dict(series.params).get("model") if series.takes_bench else None
    return f"{series.title} ({model})" if model else series.title


def fault_title(series: Series, value: Value) -> str:
    if isinstance(value, Failure):
        return f"{workload(series)} fails" if series.takes_bench else f"{series.metric.name} fails in {series.title}"
    if not is_number(value):
        return f"{series.text.title} is {'NaN' if math.isnan(value) else 'infinite'} in {series.title}"
    return series.text.fault or f"{series.text.title} is wrong in {series.title}"


def affects(moved: MovedSeries) -> str:
    """Empty where no release is known to lie among the series' results."""
    if moved.affected is None:
        return ""
    if not moved.affected:
        return "No release is known to have it."
    first, last = moved.affected[0], moved.affected[-1]
    # Between the ends of a range lie releases that nobody has measured.
    is_sure = all(step.culprit and step.culprit.is_release for step in (moved.step, moved.fix) if step)
    start = "Affects" if is_sure else "Affects at least"
    if moved.state is EventState.OPEN:
        return f"{start} {first}" + (
            ", the newest that was measured." if first == last else f" and later, up to {last}."
        )
    return f"{start} {first}." if first == last else f"{start} {first} to {last}."


def lasts_longer(event: Event, releases: Sequence[str]) -> str:
    """Where other series of a fixed event recovered later than the one that stands for it."""
    ends = [each.affected[-1] for each in event.moved if each.affected and each.fix]
    last = max(ends, key=releases.index, default=None)
    if last and event.affected and last != event.affected[-1]:
        return f"Other series have it up to {last}."
    own = event.fix
    later = [each.fix.date for each in event.moved if own and each.fix and each.fix.good.date >= own.bad.date]
    return f"Other series have it until {day(max(later))}." if later and event.bad.is_commit else ""


def highlights(event: Event) -> list[MovedSeries]:
    """The largest move of each of a few other metrics, among the series that are in the event's own state."""
    largest: dict[str, MovedSeries] = {}
    for each in (each for each in event.moved if each.state is event.state):
        largest.setdefault(each.step.series.text.title, each)
    return list(largest.values())[1 : 1 + _MOST_HIGHLIGHTS]


def series_words(series: Series) -> list[str]:
    """Every name that the site prints for it."""
    params = (f"{name}={value}" for name, value in series.params)
    return [series.benchmark, series.title, series.metric.name, series.label, series.machine, *params]


def moved_words(moved: MovedSeries) -> Iterator[str]:
    yield from (*series_words(moved.step.series), *(moved.affected or ()))
    for step in filter(None, (moved.step, moved.fix)):
        yield from (step.good.id, step.bad.id, f"{step.good.label}..{step.bad.label}", (step.culprit or step.bad).id)


def event_words(event: Event) -> Iterator[str]:
    yield from (f"{event.good.label}..{event.bad.label}", f"{event.good.id[:12]}..{event.bad.id[:12]}")
    for each in event.moved:
        yield from moved_words(each)


def search_words(record: SearchRecord) -> list[str]:
    params = (f"{name}={value}" for name, value in record.params.items())
    culprits = (change.culprit.id for change in record.changes if change.culprit)
    metrics = (outcome.metric.name for outcome in record.outcomes)
    return [f"{record.good.id}..{record.bad.id}", *params, *culprits, *metrics]
