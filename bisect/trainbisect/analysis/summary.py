"""Analyses a whole results folder, and sorts what it finds into the lists that the site opens with."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from trainbisect.analysis.changes import analyse
from trainbisect.analysis.series import build_series
from trainbisect.analysis.side_effects import without_side_effects
from trainbisect.analysis.timeline import build_timeline
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import ResultSet, Status
from trainbisect.values.series import Regression, ResultsAnalysis, SeriesAnalysis
from trainbisect.values.timeline import RepositoryInfo


def analyse_results(
    results: ResultSet, searches: Sequence[SearchRecord], repository: RepositoryInfo
) -> ResultsAnalysis:
    timeline = build_timeline(results.files, repository)
    analyses = [analyse(series, timeline, searches) for series in build_series(results, timeline)]
    analyses = without_side_effects(analyses, timeline)
    judged = [each for each in analyses if each.series.is_current and not each.series.has_caveat]
    changes = (change for each in judged for change in each.changes if not change.is_side_effect)
    return ResultsAnalysis(
        timeline,
        tuple(analyses),
        *listed_regressions(analyses),
        tuple(sorted((each for each in changes if each.kind is ChangeKind.CHANGE), key=lambda each: -each.size)),
        tuple(each.series for each in judged if _never_ran(each)),
    )


def listed_regressions(analyses: Sequence[SeriesAnalysis]) -> tuple[list[list[Regression]], list[list[Regression]]]:
    """Those still open, and those that were fixed."""
    found = [regression for each in analyses if each.series.is_current for regression in each.regressions]
    return _grouped(each for each in found if not each.fix), _grouped(each for each in found if each.fix)


def _grouped(regressions: Iterable[Regression]) -> list[list[Regression]]:
    groups = defaultdict(list)
    for regression in sorted(regressions, key=lambda each: (-each.cause.size, -each.cause.date.timestamp())):
        series = regression.cause.series
        steps = [(step.good.id, step.bad.id, step.culprit) for step in (regression.cause, regression.fix) if step]
        key = (series.group, series.machine, series.label, *steps)
        groups[key].append(regression)
    return list(groups.values())


def _never_ran(analysis: SeriesAnalysis) -> bool:
    return all(point.result.status is not Status.MEASURED for point in analysis.series.points)
