"""What the steps of a series mean: better or worse, since fixed or not, and who is to blame if that is known."""

import math
import re
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from trainbisect.report.site.series import Point, Series, condition_changes
from trainbisect.report.site.steps import SHORTEST_NOISY_LEVEL, Level, find_shape, smallest_step
from trainbisect.report.site.text import is_number, web_address
from trainbisect.report.site.timeline import Timeline
from trainbisect.values.metric import Direction, Failure, FailureKind, Metric, Value
from trainbisect.values.results import Status
from trainbisect.values.revision import Revision
from trainbisect.values.verdict import Change, ChangeKind, SearchRecord

# A noisy level is never met again exactly, so a regression is fixed once no more than this share of it is left.
LEFT_OVER = 0.25


@dataclass(frozen=True)
class Finding:
    """One step of one series."""

    series: Series
    kind: ChangeKind
    before: Value
    after: Value
    good: Revision  # the last revision measured before it
    bad: Revision  # the first measured after it
    commits: int | None  # how many lie in that range, where known
    environment_change: str
    culprit: Revision | None
    search: SearchRecord | None
    change: Change | None  # what that search found
    command: str  # bisects it

    @property
    def date(self) -> datetime:
        return (self.culprit or self.bad).date

    @property
    def size(self) -> float:
        return _size(self.before, self.after)


@dataclass(frozen=True)
class Regression:
    cause: Finding
    fix: Finding | None

    @property
    def lasted(self) -> timedelta:
        return (self.fix.date if self.fix else self.cause.series.points[-1].revision.date) - self.cause.date


@dataclass(frozen=True)
class Analysis:
    series: Series
    measured: tuple[Point, ...]  # the points on the branch that have a value; levels index these
    levels: tuple[Level, ...]
    findings: tuple[Finding, ...]
    regressions: tuple[Regression, ...]
    environment_changes: tuple[tuple[Revision, str], ...]

    @property
    def latest(self) -> Value | None:
        if self.findings and isinstance(self.findings[-1].after, Failure):
            return self.findings[-1].after
        return value_of(self.measured[-1]) if self.measured else None


def value_of(point: Point) -> Value:
    result = point.result
    return Failure(result.failure or FailureKind.CRASH, result.reason) if result.value is None else result.value


def analyse(series: Series, timeline: Timeline, searches: Sequence[SearchRecord]) -> Analysis:
    points = tuple(
        point
        for point in series.points
        if point.result.status is not Status.SKIPPED and not timeline.is_off_branch(point.revision)
    )
    values = {n: point.result.value for n, point in enumerate(points) if point.result.value is not None}
    places = list(values)
    shape = find_shape(list(values.values()), series.metric.noisy)
    steps: list[tuple[Value, Value, int, int]] = [
        (step.before, step.after, places[step.last_before], places[step.first_after]) for step in shape.steps
    ]
    if places and places[-1] < len(points) - 1:
        # A failure is not a value, but a benchmark that has failed ever since is news.
        steps.append((shape.levels[-1].value, value_of(points[places[-1] + 1]), places[-1], places[-1] + 1))
    moves = condition_changes(points)
    moved_at = [index for index, _ in moves]
    related = [record for record in searches if _is_about(record, series)]
    # A metric that does not say it is exact may be a flaky count, which would show as brief levels.
    lasting = all(level.stop - level.start >= SHORTEST_NOISY_LEVEL for level in shape.levels)
    repeatable = series.metric.noisy is False or (shape.exact and lasting)
    findings = []
    for before, after, first, last in steps:
        good, bad = points[first].revision, points[last].revision
        moved = "; ".join(text for _, text in moves[bisect_right(moved_at, first) : bisect_right(moved_at, last)])
        commits = timeline.commits_between(good, bad)
        search, change = _explanation(related, series.metric, (before, after), (good, bad), timeline)
        # Without a search, only an exact value that moved between a commit and its parent, all else equal, is proof.
        proven = repeatable and commits == 1 and not moved and not isinstance(after, Failure)
        culprit = change.culprit if change else bad if proven else None
        kind = ChangeKind.CHANGE if series.has_caveat else _kind(series.metric, before, after)
        command = _command(series, good, bad, timeline, falls=_sign(before, after) < 0)
        findings.append(
            Finding(series, kind, before, after, good, bad, commits, moved, culprit, search, change, command)
        )
    return Analysis(
        series,
        tuple(points[place] for place in places),
        shape.levels,
        tuple(findings),
        _regressions(findings, series.metric),
        tuple((points[index].revision, text) for index, text in moves),
    )


def _sign(before: Value, after: Value) -> int:
    if isinstance(before, Failure) or isinstance(after, Failure) or not (is_number(before) and is_number(after)):
        return 0
    return 1 if after > before else -1


def _size(before: Value, after: Value) -> float:
    """As a factor, so that halving and doubling are as large as each other."""
    if isinstance(before, Failure) or isinstance(after, Failure) or not _sign(before, after) or not before * after > 0:
        return math.inf
    return abs(math.log(abs(after)) - math.log(abs(before)))


def _kind(metric: Metric, before: Value, after: Value) -> ChangeKind:
    if is_number(before) != is_number(after):
        return ChangeKind.REGRESSION if is_number(before) else ChangeKind.IMPROVEMENT
    if metric.direction is Direction.UNKNOWN or not is_number(before):
        return ChangeKind.CHANGE
    better = (_sign(before, after) > 0) == (metric.direction is Direction.HIGHER_IS_BETTER)
    return ChangeKind.IMPROVEMENT if better else ChangeKind.REGRESSION


def _regressions(findings: Sequence[Finding], metric: Metric) -> tuple[Regression, ...]:
    unfixed: list[Finding] = []
    fixed = []
    for finding in findings:
        if finding.kind is ChangeKind.REGRESSION:
            unfixed.append(finding)
        while finding.kind is ChangeKind.IMPROVEMENT and unfixed and _undoes(finding.after, unfixed[-1], metric):
            fixed.append(Regression(unfixed.pop(), finding))
    return (*fixed, *(Regression(cause, None) for cause in unfixed))


def _undoes(value: Value, cause: Finding, metric: Metric) -> bool:
    if isinstance(value, Failure) or isinstance(cause.before, Failure) or isinstance(cause.after, Failure):
        return False
    if _kind(metric, cause.before, value) is not ChangeKind.REGRESSION:
        return True
    slack = smallest_step(metric.noisy) * abs(cause.before)
    if metric.noisy and math.isfinite(cause.size):
        slack = max(slack, abs(cause.before) * math.expm1(LEFT_OVER * min(cause.size, 1)))
    return abs(value - cause.before) <= slack


def _is_about(record: SearchRecord, series: Series) -> bool:
    if record.benchmark is None or record.benchmark.replace("-", "_") != series.benchmark.partition(".")[0]:
        return False
    if series.metric.noisy and record.machine.name != series.machine:
        return False
    words = {record.device, record.precision, *re.split(r"[,\s]+", record.workload)}
    return all(value in words for _, value in series.params)


def _explanation(
    searches: Sequence[SearchRecord],
    metric: Metric,
    values: tuple[Value, Value],
    ends: tuple[Revision, Revision],
    timeline: Timeline,
) -> tuple[SearchRecord | None, Change | None]:
    """The search that found this very step: inside its range, the same way, and most of its size."""
    matches = [
        (record, change)
        for record in searches
        for change in record.changes
        if change.metric == metric.name
        and change.suspects
        and all(
            timeline.lies_between(suspect, *ends) for suspect in ([change.merge] if change.merge else change.suspects)
        )
        and _is_same_move(values, (change.before, change.after))
    ]
    if len({change.culprit.id for _, change in matches if change.culprit}) > 1:
        return None, None  # searches that disagree blame nobody
    return min(matches, key=lambda match: len(match[1].suspects), default=(None, None))


def _is_same_move(step: tuple[Value, Value], change: tuple[Value, Value]) -> bool:
    def states(values: tuple[Value, Value]) -> list[str]:
        return ["failed" if isinstance(value, Failure) else "" if is_number(value) else str(value) for value in values]

    return states(step) == states(change) and _sign(*step) == _sign(*change) and _size(*change) >= _size(*step) * 2 / 3


def _command(series: Series, good: Revision, bad: Revision, timeline: Timeline, falls: bool) -> str:
    span = "..".join(revision.id[:12] if revision.is_commit else revision.id for revision in (good, bad))
    module, *rest = series.benchmark.split(".")
    if len(rest) != 2 or not {"device", "precision"} <= dict(series.params).keys():
        # Another project's benchmark, which only its own asv can run. asv matches `name(values)` against a pattern.
        values = series.points[0].result.params
        name = f"{series.benchmark}({', '.join(values)})" if values else series.benchmark
        return shlex.join(["asv", "find", *(["--invert"] if falls else []), span, f"^{re.escape(name)}$"])
    words = ["trainbisect", "find", span]
    if bad.is_commit:
        home, found, _ = (web_address(bad.url) or "").rpartition("/commit/")
        words += ["--repo", home if found else web_address(timeline.repository.url) or "PATH_TO_CLONE"]
    words += ["--bench", module.replace("_", "-")]
    words += [word for name, value in series.params for word in (f"--{name}", value)]
    return shlex.join([*words, "--metric", series.metric.name])
