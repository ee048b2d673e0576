"""Decides when a step can be blamed on one commit: a stored search found it, or the commit's parent was measured."""

import math
from collections.abc import Sequence
from itertools import combinations

from trainbisect.values.change import relative_change, sign_of, size_of
from trainbisect.values.metric import Failure, Value, is_number
from trainbisect.values.records.search import Change, MetricOutcome, SearchRecord, Verdict
from trainbisect.values.results import BenchmarkGroup, of_one_benchmark
from trainbisect.values.revision import Revision
from trainbisect.values.series import Point, Series
from trainbisect.values.timeline import Timeline

_DEFAULTS = {"size": "tiny", "runtime": "torch"}
_RESIZING = {"--max-steps", "--data"}
MOST = 2 / 3  # of a step, in logarithms
_SAME_VALUE = 0.001


def differ_by_one_commit_alone(series: Series, good: Point, bad: Point, timeline: Timeline) -> bool:
    if timeline.commits_between(good.revision, bad.revision) != 1:
        return False
    before, after = (point.result.conditions for point in (good, bad))
    if before is None or after is None or before.environment is None or after.environment is None:
        # Another project's asv environment is fixed by its name. Ours is resolved for each revision.
        return not series.is_ours and before is None and after is None
    return before.setting == after.setting


def explaining_search(
    searches: Sequence[SearchRecord],
    series: Series,
    values: tuple[Value, Value],
    ends: tuple[Revision, Revision],
    timeline: Timeline,
) -> tuple[SearchRecord | None, tuple[Change, ...]]:
    """The search that found this very step, and the changes that make it up: the same way, and most of its size."""
    matches: list[tuple[SearchRecord, tuple[Change, ...]]] = []
    for record in (each for each in searches if _is_about(each, series)):
        inside = tuple(
            change
            for change in record.changes
            if change.metric == series.metric.name
            and change.suspects
            and all(
                timeline.lies_between(suspect, *ends, found_between=(record.good, record.bad))
                for suspect in ([change.merge] if change.merge else change.suspects)
            )
        )
        # Not always all of them: a crash that the search found may be over by the end of the step.
        runs = (inside[start:stop] for start, stop in combinations(range(len(inside) + 1), 2))
        matches += ((record, run) for run in runs if _is_same_move(values, (run[0].before, run[-1].after)))
    if not matches:
        return None, ()
    best = min(matches, key=lambda match: (-len(_culprits(match[1])), sum(len(each.suspects) for each in match[1])))
    if any(not _culprits(changes) <= _culprits(best[1]) for _, changes in matches):
        return None, ()  # searches that disagree blame nobody
    return best


def search_of_commits(
    searches: Sequence[SearchRecord], series: Series, values: tuple[Value, Value], ends: tuple[Revision, Revision]
) -> SearchRecord | None:
    """For a step between releases: the search that found its exact values at commits made between the two."""
    good, bad = ends
    if series.metric.noisy or not bad.is_release:
        return None
    matches: dict[frozenset[str], SearchRecord] = {}
    for record in (each for each in searches if each.bad.is_commit and _is_about(each, series)):
        changes = [change for change in record.changes if change.metric == series.metric.name]
        if not changes or not _is_of_its_version(record, series):
            continue
        pairs = zip(values, (changes[0].before, changes[-1].after), strict=True)
        is_same = all(one == other or size_of(one, other) < _SAME_VALUE for one, other in pairs)
        if is_same and all(each.culprit and good.date < each.culprit.date <= bad.date for each in changes):
            matches.setdefault(frozenset(_culprits(changes)), record)
    return next(iter(matches.values())) if len(matches) == 1 else None


def _culprits(changes: Sequence[Change]) -> set[str]:
    return {change.culprit.id for change in changes if change.culprit}


def searches_across(
    searches: Sequence[SearchRecord], series: Series, values: tuple[Value, Value], ends: tuple[Revision, Revision]
) -> list[tuple[SearchRecord, MetricOutcome]]:
    """What each search that should have seen this step concluded about its series.

    A noisy step's range shifts as results are added. So a search of another range counts too, if it overlaps the
    step's and the results at its own ends differ as the step does.
    """
    own = [record for record in searches if _is_about(record, series) and _is_of_its_version(record, series)]
    place = {point.revision.id: number for number, point in enumerate(series.points)} if own else {}

    def spans_it(record: SearchRecord) -> bool:
        if record.good.id not in place or record.bad.id not in place:
            return False
        first, last, good, bad = (place[each.id] for each in (record.good, record.bad, *ends))
        stored = series.points[first].value, series.points[last].value
        return (first, last) == (good, bad) or (first < bad and good < last and _is_same_move(values, stored))

    return [
        (record, outcome)
        for record in own
        if record.env_name in (None, series.env_name) and spans_it(record)
        for outcome in record.outcomes
        if outcome.metric.name == series.metric.name
    ]


def rules_out(outcome: MetricOutcome, values: tuple[Value, Value]) -> bool:
    """Whether a search showed that the code does not make this step, though it may leave a smaller one open."""
    size = abs(relative_change(*values)) if all(map(is_number, values)) else math.inf
    if outcome.verdict is Verdict.NO_CHANGE:
        return size >= (outcome.ruled_out or 0) * MOST
    return outcome.verdict is Verdict.INCONCLUSIVE and outcome.ruled_out is not None and size > outcome.ruled_out


def _is_about(record: SearchRecord, series: Series) -> bool:
    if record.benchmark is None or series.bench != BenchmarkGroup.bench_in(record.benchmark):
        return False
    if "." in record.benchmark and record.benchmark != series.benchmark:  # the full name in an asv suite
        return False
    if series.metric.noisy and record.machine.name != series.machine:
        return False
    if series.takes_bench and _is_another_size(record, series):
        return False
    # The parameters' names are lost where the results have no benchmarks.json.
    return all(
        record.params[name] == value if name in record.params else value in record.params.values()
        for name, value in series.params
    )


def _is_another_size(record: SearchRecord, series: Series) -> bool:
    """A stored series has the defaults of whatever is none of its parameters, as has a search that names no other."""
    flags = {word.partition("=")[0] for word in record.command.split()}
    own = dict(series.params).values()
    changed = any(
        f"--{name}" in flags and record.params.get(name, usual) not in (usual, *own)
        for name, usual in _DEFAULTS.items()
    )
    return record.benchmark_version is None and (changed or not _RESIZING.isdisjoint(flags))


def _is_same_move(step: tuple[Value, Value], change: tuple[Value, Value]) -> bool:
    def states(values: tuple[Value, Value]) -> list[str]:
        return ["failed" if isinstance(value, Failure) else "" if is_number(value) else str(value) for value in values]

    return (
        states(step) == states(change)
        and sign_of(*step) == sign_of(*change)
        and size_of(*change) >= size_of(*step) * MOST
    )


def _is_of_its_version(record: SearchRecord, series: Series) -> bool:
    return record.benchmark_version is None or of_one_benchmark(record.benchmark_version, series.version)
