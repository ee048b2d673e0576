"""What each series is worth at each release, and which releases an event affects."""

import itertools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from trainbisect.analysis.typical_values import typical_values
from trainbisect.values.events import Event, MovedSeries
from trainbisect.values.metric import Value, is_number
from trainbisect.values.results import Result, Status
from trainbisect.values.revision import Revision
from trainbisect.values.series import Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline


class Releases:
    """Those that were measured, those that a search named, and those that lie among the measured commits.

    A series of releases places each by its rank here, and a series of commits by its place in the timeline.
    """

    def __init__(self, timeline: Timeline, analyses: Sequence[SeriesAnalysis]) -> None:
        culprits = [step.culprit for each in analyses for step in each.changes if step.culprit]
        known = [each for each in (*timeline.revisions, *culprits) if each.version]
        # The release before a culprit is the last without its change, so it is the one to pin.
        before = [name for each in culprits if each.version for name in each.parents[:1]]
        marked = {name: place for place, name in timeline.releases}
        names = [*marked, *before, *(each.id for each in known)]
        versions = {version: name for name in names if (version := _version(name))}
        self.names = tuple(versions[each] for each in sorted(versions)) if known else tuple(marked)
        self._timeline = timeline
        self._ranks = {name: rank for rank, name in enumerate(self.names)}
        if known:
            self._ranks |= {name: self._ranks[versions[version]] for name in names if (version := _version(name))}
        self._swept = {self._place(each) for each in timeline.revisions if each.version}
        self._among_commits = {self._ranks[name]: place for name, place in marked.items() if name in self._ranks}

    def values_of(self, analysis: SeriesAnalysis) -> tuple[Value | None, ...]:
        """One for each release. None where the series does not reach it, or it may have moved on either side of it."""
        series = analysis.series
        if not (reached := self._reached_by(series)):
            return (None,) * len(self.names)
        steps = [(*self._bounds(each), each) for each in analysis.changes if not (each.is_refuted or each.is_gradual)]
        known = {self._place(each.revision): each.value for each in series.points if self._counts(*each)}
        is_of_commits = series.points[0].revision.is_commit
        left_out = set() if is_of_commits else self._swept - known.keys()
        if series.metric.noisy:
            known = self._without_noise(known, analysis, [(low, high) for low, high, _ in steps])
        for low, high, step in steps:
            known = {low: step.before, high: step.after} | known if step.culprit else known
        places = sorted(known)

        def value_at(place: float) -> Value | None:
            if place in known:
                return known[place]
            at = bisect_right(places, place)
            if not 0 < at < len(places) or any(low < place < high for low, high, _ in steps):
                return None
            # A series that skipped some releases of the sweep may have moved and come back meanwhile.
            return None if any(places[at - 1] < each < places[at] for each in left_out) else known[places[at - 1]]

        return tuple(value_at(reached[rank]) if rank in reached else None for rank in range(len(self.names)))

    def _without_noise(
        self, known: Mapping[float, Value], analysis: SeriesAnalysis, steps: Sequence[tuple[float, float]]
    ) -> dict[float, Value]:
        """It leaves out the numbers in a dip, and those in the range of a step."""
        levels: dict[int, dict[float, float]] = defaultdict(dict)
        for place in sorted({self._place(each.revision) for each in analysis.measured} & known.keys()):
            if is_number(value := known[place]) and not any(low < place < high for low, high in steps):
                levels[sum(high <= place for _, high in steps)][place] = value
        typical = typical_values([list(level.values()) for level in levels.values()])
        others: dict[float, Value] = {place: value for place, value in known.items() if not is_number(value)}
        return others | dict(zip(itertools.chain(*levels.values()), typical, strict=True))

    def with_affected(self, event: Event) -> Event:
        return replace(event, moved=tuple(replace(each, affected=self._affected(each)) for each in event.moved))

    def _affected(self, moved: MovedSeries) -> tuple[str, ...] | None:
        if not (reached := self._reached_by(moved.step.series)):
            return None
        first, last = self._bounds(moved.step)[1], self._bounds(moved.fix)[0] if moved.fix else max(reached.values())
        return tuple(self.names[rank] for rank, place in reached.items() if first <= place <= last)

    def _reached_by(self, series: Series) -> dict[int, float]:
        """The ranks of the releases from its first result to its last, each with its place."""
        own = [point.revision for point in series.points if self._counts(*point)] if self.names else []
        if not own:
            return {}
        first, last = self._place(own[0]), self._place(own[-1])
        places = self._among_commits if own[0].is_commit else {rank: float(rank) for rank in range(len(self.names))}
        return {rank: place for rank, place in sorted(places.items()) if first <= place <= last}

    def _counts(self, revision: Revision, result: Result) -> bool:
        is_placed = not self._timeline.is_off_branch(revision) if revision.is_commit else revision.id in self._ranks
        return is_placed and result.status is not Status.SKIPPED

    def _place(self, revision: Revision) -> float:
        return self._timeline.place[revision.id] if revision.is_commit else self._ranks.get(revision.id, -1)

    def _bounds(self, step: SeriesChange) -> tuple[float, float]:
        """The last place that is surely before the step, and the first that is surely after it."""
        if step.culprit and step.culprit.is_release and step.culprit.id in self._ranks:
            return self._ranks[step.culprit.id] - 1, self._ranks[step.culprit.id]
        return self._place(step.good), self._place(step.bad)


def _version(name: str) -> Version | None:
    with suppress(InvalidVersion):
        return Version(name)
    return None
