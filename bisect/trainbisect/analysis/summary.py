"""Analyses a whole results folder, and sorts what it finds into the lists that the site opens with."""

from collections.abc import Mapping, Sequence

from trainbisect.analysis.changes import analyse_together
from trainbisect.analysis.descriptions import described
from trainbisect.analysis.events import grouped, marked, regression_events, with_fixed_series_apart
from trainbisect.analysis.releases import Releases
from trainbisect.analysis.retirement import retired_among
from trainbisect.analysis.series import build_series
from trainbisect.analysis.side_effects import without_side_effects
from trainbisect.analysis.timeline import build_timeline
from trainbisect.values.change import ChangeKind
from trainbisect.values.events import EventState, Expected, MovedSeries, ResultsAnalysis
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import ResultSet, Status
from trainbisect.values.series import BenchmarkText, SeriesAnalysis
from trainbisect.values.timeline import RepositoryInfo


def analyse_results(
    results: ResultSet,
    searches: Sequence[SearchRecord],
    repository: RepositoryInfo,
    expected: Sequence[Expected] = (),
    accepted: Sequence[Expected] = (),
    texts: Mapping[str, BenchmarkText] | None = None,
) -> ResultsAnalysis:
    """The `accepted` entries come from commits, and need not name any event. `texts` are by name for --bench."""
    timeline = build_timeline(results.files, repository)
    all_series = [described(each, results, texts or {}) for each in build_series(results, timeline)]
    analyses = without_side_effects(analyse_together(all_series, timeline, searches), timeline)
    retired = retired_among(all_series, timeline, results)
    whole = marked(regression_events(analyses, retired, timeline), [*expected, *accepted], timeline)
    releases = Releases(timeline, analyses)
    events = tuple(with_fixed_series_apart([releases.with_affected(each) for each in whole]))
    at_releases = {each.series: releases.values_of(each) for each in analyses}
    judged = [each for each in analyses if each.series not in retired and not each.series.has_caveat]
    neutral = [
        MovedSeries(change, EventState.OPEN, command=change.command)
        for each in judged
        for change in each.changes
        if change.kind is ChangeKind.CHANGE and not (change.is_side_effect or change.is_refuted)
    ]
    return ResultsAnalysis(
        timeline,
        tuple(analyses),
        events,
        tuple(grouped(neutral, timeline)),
        frozenset(retired),
        tuple(each.series for each in judged if _never_ran(each)),
        tuple(each for each in expected if not any(event.expected is each for event in events)),
        releases.names,
        {series: values for series, values in at_releases.items() if any(each is not None for each in values)},
    )


def _never_ran(analysis: SeriesAnalysis) -> bool:
    return all(point.result.status is not Status.MEASURED for point in analysis.series.points)
