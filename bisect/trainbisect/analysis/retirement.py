"""Which series are no longer measured, and which took their place."""

import statistics
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from trainbisect.values.results import ResultSet, Status
from trainbisect.values.revision import Revision
from trainbisect.values.series import Series
from trainbisect.values.timeline import Timeline

# Results missed, in multiples of its own usual distance between them, and for how long.
_ENOUGH = ((10, timedelta(days=7)), (3, timedelta(days=30)))


def retired_among(all_series: Sequence[Series], timeline: Timeline, results: ResultSet) -> set[Series]:
    # Commits are measured night after night. Releases are chosen by hand, and a machine may be given only an old one.
    def sweep_of(revision: Revision, machine: str) -> str | None:
        return None if revision.is_commit else machine

    files = sorted(results.files, key=lambda file: timeline.place[file.revision.id])
    last = {
        sweep_of(file.revision, file.machine): file.revision
        for file in files
        if not timeline.is_off_branch(file.revision)
    }

    def is_retired(series: Series) -> bool:
        places, newest = _places(series, timeline), last.get(sweep_of(series.points[-1].revision, series.machine))
        if not series.is_current or newest is None or not places:
            return not series.is_current
        usual = statistics.median([later - earlier for earlier, later in pairwise(places)] or [1])
        missed = (timeline.place[newest.id] - places[-1]) / usual
        age = timeline.revisions[timeline.place[newest.id]].date - timeline.revisions[places[-1]].date
        is_gone = bool(results.benchmarks) and series.benchmark not in results.benchmarks
        return any(missed >= runs and age >= time for runs, time in _ENOUGH) or (is_gone and missed > 0)

    return set(filter(is_retired, all_series))


def successors_of(series: Series, live: Sequence[Series], timeline: Timeline) -> list[Series]:
    """Those of its benchmark that began after it ended, and differ in one parameter or in its environment."""
    end = _places(series, timeline)[-1:]

    def follows(other: Series) -> bool:
        differences = len(set(other.params) - set(series.params)) + (other.env_name != series.env_name)
        is_alike = (other.benchmark, other.machine, other.version) == (series.benchmark, series.machine, series.version)
        return is_alike and differences == 1 and _places(other, timeline)[:1] > end

    return list(filter(follows, live))


def _places(series: Series, timeline: Timeline) -> list[int]:
    return [timeline.place[revision.id] for revision, result in series.points if result.status is not Status.SKIPPED]
