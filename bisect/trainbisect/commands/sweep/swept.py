"""The stored series of what a sweep measured, analysed as for the site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from trainbisect.analysis.changes import analyse_together
from trainbisect.analysis.events import regression_events
from trainbisect.analysis.series import build_series
from trainbisect.analysis.side_effects import without_side_effects
from trainbisect.analysis.timeline import build_timeline
from trainbisect.base.formatting import counted, listed
from trainbisect.commands.sweep.new_steps import WatchedSeries
from trainbisect.values.history import History
from trainbisect.values.measurement import Machine
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import BenchmarkGroup, ResultSet, Status, of_one_benchmark
from trainbisect.values.revision import Revision
from trainbisect.values.series import Series
from trainbisect.values.timeline import RepositoryInfo, Timeline
from trainbisect.values.workload import Configuration


@dataclass(frozen=True)
class MainLine:
    """The first parents of the newest swept commit. Two branches differ by no step that a search could find."""

    places: Mapping[str, int]  # by commit, oldest first
    oldest: Revision

    @staticmethod
    def through(history: History, revisions: Sequence[Revision], spans: Sequence[tuple[str, ...]]) -> "MainLine":
        swept = {revision.id for revision in revisions}
        lines = (history.first_parents(history.resolve(span[-1])) for span in spans)
        line = max(lines, key=lambda commits: (len(swept.intersection(commits)), len(commits)))
        return MainLine({commit: place for place, commit in enumerate(line)}, history.resolve(line[0]))

    def may_hold(self, revision: Revision) -> bool:
        """A shallow clone lacks older commits. A step there must end in an error, and not pass for no step."""
        return revision.id in self.places or revision.date <= self.oldest.date


@dataclass(frozen=True)
class SweptSeries:
    folder: Path
    results: ResultSet  # all that it holds
    groups: Mapping[Configuration, BenchmarkGroup]
    machines: Mapping[str, Machine]  # by their names in the results
    hosts: Mapping[str, str]  # the host of each, as its workers name it
    env_name: str
    line: MainLine

    def watched(self, searches: Sequence[SearchRecord]) -> list[WatchedSeries]:
        timeline = self._timeline
        analyses = without_side_effects(analyse_together(list(self._series), timeline, searches), timeline)
        events = regression_events(analyses, (), timeline)
        return [
            WatchedSeries(self._series[each.series], each, timeline, self._made_for(each.series, searches), events)
            for each in analyses
        ]

    def series_of(self, configuration: Configuration) -> list[Series]:
        return [series for series, each in self._series.items() if each == configuration]

    def replaced_series_of(self, configuration: Configuration) -> list[Series]:
        """Those of the version that was measured last, if the benchmark has been edited since."""
        return [
            series
            for series, each in self._of_any_version.items()
            if each == configuration and series.is_current and series not in self._series
        ]

    def compared(self) -> list[Configuration]:
        return [each for each in self.groups if any(map(_can_show_a_step, self.series_of(each)))]

    def never_ran(self) -> list[Configuration]:
        return [each for each in self.groups if (own := self.series_of(each)) and not any(map(_has_run, own))]

    def notes(self, swept: Sequence[Revision]) -> list[str]:
        """Where "no new step" would say more than is known."""
        notes = [f"{file.path} was left out: {file.reason}." for file in self._results.unreadable]
        told = {*self.compared(), *self.never_ran()}
        if alone := [f"({each})" if each.params else str(each) for each in self.groups if each not in told]:
            notes.append(
                f"Nothing could be compared for {listed(alone)}: that takes results of two commits, on this machine "
                "and with this version of the benchmark. Give a range, such as HEAD~5..HEAD."
            )
        if aside := [revision for revision in swept if revision.id not in self.line.places]:
            notes.append(f"Steps were not looked for at {counted(len(aside), 'commit')} of another branch.")
        return notes

    @cached_property
    def _results(self) -> ResultSet:
        found = self.results
        own = (file for file in found.files if file.machine in self.machines and file.env_name == self.env_name)
        return replace(found, files=tuple(file for file in own if self.line.may_hold(file.revision)))

    @cached_property
    def _timeline(self) -> Timeline:
        return build_timeline(self._results.files, RepositoryInfo(main_branch=self.line.places))

    @cached_property
    def _of_any_version(self) -> dict[Series, Configuration]:
        swept = {
            (group.name, tuple(repr(each.params[name]) for name in group.params)): each
            for each, group in self.groups.items()
        }
        return {
            series: swept[key]
            for series in build_series(self._results, self._timeline)
            if (key := (series.group, series.points[0].result.params)) in swept
        }

    @cached_property
    def _series(self) -> dict[Series, Configuration]:
        found = self._of_any_version
        versions = {series: self.groups[each].metric_version(series.version) or 0 for series, each in found.items()}
        newest = {series.benchmark: versions[series] for series in sorted(found, key=versions.__getitem__)}
        return {series: each for series, each in found.items() if 0 < versions[series] == newest[series.benchmark]}

    def _made_for(self, series: Series, searches: Sequence[SearchRecord]) -> list[SearchRecord]:
        configuration = self._series[series]
        return [
            search
            for search in searches
            if search.benchmark == configuration.bench
            and of_one_benchmark(search.benchmark_version, series.version)
            and search.env_name == self.env_name
            and search.machine.name in self.machines
            and configuration.params.items() <= search.params.items()
            and any(outcome.metric.name == series.metric.name for outcome in search.outcomes)
            and {search.good.id, search.bad.id} <= self._timeline.place.keys()
        ]


def _has_run(series: Series) -> bool:
    return any(point.result.status is Status.MEASURED for point in series.points)


def _can_show_a_step(series: Series) -> bool:
    return _has_run(series) and sum(point.result.status is not Status.SKIPPED for point in series.points) > 1
