"""Edits to a benchmark itself, which no step in its results can show."""

from collections.abc import Iterator, Mapping, Sequence

from trainbisect.commands.sweep.plan import Task
from trainbisect.commands.sweep.swept import SweptSeries
from trainbisect.values.change import published_kind, smallest_step
from trainbisect.values.history import History
from trainbisect.values.measurement import ALWAYS_MEASURED, PROCESS_TOLERANCE
from trainbisect.values.metric import Value, is_number, kind_of
from trainbisect.values.records.sweep import NewSeries, StoredStep
from trainbisect.values.results import Status
from trainbisect.values.revision import Revision
from trainbisect.values.series import Point, Series
from trainbisect.values.workload import Configuration
from trainbisect.workloads.families import BenchmarkFamily


def edited_files(
    history: History, revisions: Sequence[Revision], measured: Sequence[Task], families: Mapping[str, BenchmarkFamily]
) -> tuple[str, ...]:
    """Only among the commits that this call measured, so that an edit is told once and not night after night."""
    new = {task.revision for task in measured}
    commits = [revision for revision in revisions if revision in new]
    files = {str(path) for family in families.values() for path in family.fixed_files()}
    return tuple(history.edited_among(commits[0], commits[-1], files)) if commits[1:] and files else ()


def new_series(earlier: SweptSeries, now: SweptSeries) -> tuple[NewSeries, ...]:
    """`earlier` was read before the sweep, since a commit that is measured again loses its old values."""
    return tuple(
        NewSeries(each, tuple(_moves(each, old, new)))
        for each in now.groups
        if (old := earlier.replaced_series_of(each)) and (new := now.series_of(each)) and not earlier.series_of(each)
    )


def _moves(configuration: Configuration, old: Sequence[Series], new: Sequence[Series]) -> Iterator[StoredStep]:
    """At one commit where both series have it, so that a move is the edit's alone."""
    by_benchmark = {series.benchmark: series for series in old}
    for series in (each for each in new if each.benchmark in by_benchmark):
        before, points = _measured(by_benchmark[series.benchmark])[-1], _measured(series)
        after = next((point for point in points if point.revision.id == before.revision.id), points[-1])
        values = before.value, after.value
        least = PROCESS_TOLERANCE if series.metric.name in ALWAYS_MEASURED else smallest_step(series.metric.noisy)
        if _differ(*values, least):
            kind = published_kind(*values, series.metric, configuration.params)
            yield StoredStep(configuration, series.metric, kind, *values, before.revision, after.revision)


def _measured(series: Series) -> list[Point]:
    return [point for point in series.points if point.result.status is not Status.SKIPPED]


def _differ(before: Value, after: Value, share: float) -> bool:
    if is_number(before) and is_number(after):
        return abs(after - before) > share * abs(before)
    return kind_of(before) != kind_of(after)
