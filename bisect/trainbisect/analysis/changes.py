"""What the steps of a series mean: better or worse, since fixed or not, and who is to blame if that is known."""

import math
import shlex
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from trainbisect.analysis.attribution import (
    MOST,
    differ_by_one_commit_alone,
    explaining_search,
    rules_out,
    search_of_commits,
    searches_across,
)
from trainbisect.analysis.detection import with_levels
from trainbisect.analysis.drift import drifts
from trainbisect.analysis.jumps import is_clear, jumps
from trainbisect.analysis.series import condition_changes
from trainbisect.analysis.shared_steps import SeriesValues
from trainbisect.analysis.steps import (
    CLEAR_GAP,
    SHORTEST_NOISY_LEVEL,
    LevelStep,
    with_steps_across_gaps,
)
from trainbisect.base.text import web_address
from trainbisect.metadata.urls import repository_of_commit
from trainbisect.values.change import (
    SMALLEST_STEP,
    WORSE_WAY,
    ChangeKind,
    change_kind,
    published_kind,
    size_of,
    smallest_step,
)
from trainbisect.values.metric import Failure, Metric, Value, is_number
from trainbisect.values.options import param_words
from trainbisect.values.records.search import Change, SearchRecord, Verdict
from trainbisect.values.results import Status
from trainbisect.values.revision import Revision
from trainbisect.values.series import Point, Regression, Series, SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline

# A noisy level is never met again exactly, so this share of a fixed regression may be left, if noise explains it.
LEFT_OVER = 0.25


def analyse_together(
    all_series: Sequence[Series], timeline: Timeline, searches: Sequence[SearchRecord]
) -> list[SeriesAnalysis]:
    def values_of(series: Series) -> SeriesValues:
        points = [point for point in _on_the_branch(series, timeline) if point.result.value is not None]
        values = [float(point.result.value or 0) for point in points]
        places = [timeline.place[point.revision.id] for point in points]
        metric = series.metric
        return SeriesValues(series.machine, series.group, metric.noisy, WORSE_WAY[metric.direction], places, values)

    found = with_levels(list(map(values_of, all_series)))
    return [_analysed(series, each, timeline, searches) for series, each in zip(all_series, found, strict=True)]


def _on_the_branch(series: Series, timeline: Timeline) -> tuple[Point, ...]:
    measured = (point for point in series.points if point.result.status is not Status.SKIPPED)
    return tuple(point for point in measured if not timeline.is_off_branch(point.revision))


def _analysed(
    series: Series, detected: SeriesValues, timeline: Timeline, searches: Sequence[SearchRecord]
) -> SeriesAnalysis:
    points = _on_the_branch(series, timeline)
    kept = set(detected.places)
    places = [n for n, point in enumerate(points) if timeline.place[point.revision.id] in kept]
    numbers, segments = detected.values, detected.segments
    moves = condition_changes(points)
    moved_at = [index for index, _ in moves]
    # A metric that does not say it is exact may be a flaky count, which would show as brief levels.
    lasting = all(level.stop - level.start >= SHORTEST_NOISY_LEVEL for level in segments.levels)
    repeatable = series.metric.noisy is False or (segments.exact and lasting)

    def changes_of(before: Value, after: Value, first: int, last: int) -> Iterator[SeriesChange]:
        good, bad = points[first].revision, points[last].revision
        moved = "; ".join(text for _, text in moves[bisect_right(moved_at, first) : bisect_right(moved_at, last)])
        commits = timeline.commits_between(good, bad)
        search, found = explaining_search(searches, series, (before, after), (good, bad), timeline)
        # Without a search, only an exact value that moved between a commit and its parent, all else equal, is proof.
        alone = not moved and differ_by_one_commit_alone(series, points[first], points[last], timeline)
        across = [] if search else searches_across(searches, series, (before, after), (good, bad))
        # If a search found the two the same, their results differ by something else, such as the data.
        refuting = next((record for record, outcome in across if rules_out(outcome, (before, after))), None)
        doubts = ((record, outcome.reason) for record, outcome in across if outcome.verdict is Verdict.INCONCLUSIVE)
        checked_by, doubt = (refuting, "") if refuting else next(doubts, (None, ""))
        refuted = refuting is not None
        proven = repeatable and alone and not isinstance(after, Failure) and not refuted
        command = command_for(series, good, bad, timeline)
        for part, move in _parts((before, after), found, series.metric):
            culprit = part.culprit if part else bad if proven else None
            kind = ChangeKind.CHANGE if refuted else published_kind(*move, series.metric, dict(series.params))
            deeper = search_of_commits(searches, series, move, (good, culprit)) if culprit else None
            step = SeriesChange(series, kind, *move, good, bad, commits, moved, culprit, search, part, command, refuted)
            yield replace(step, commit_search=deeper, doubt=doubt, checked_by=checked_by)

    def changes_at(step: LevelStep) -> Iterator[SeriesChange]:
        likeliest = None if step.likeliest is None else points[places[step.likeliest]].revision
        for change in changes_of(step.before, step.after, places[step.last_before], places[step.first_after]):
            yield replace(change, noise=step.noise, likeliest=likeliest)

    changes = [change for step in with_steps_across_gaps(segments, series.metric.noisy) for change in changes_at(step)]
    changes += [replace(each, is_gradual=True) for step in drifts(numbers, segments) for each in changes_at(step)]
    changes.sort(key=lambda change: timeline.place[change.bad.id])
    if segments.exact:
        for index in _quiet_recoveries(regressions_of(changes, series.metric), numbers):
            changes += changes_at(LevelStep(numbers[index - 1], numbers[index], index - 1, index))
    last_value = max((n for n, point in enumerate(points) if point.result.value is not None), default=len(points))
    if last_value < len(points) - 1:
        # A failure is not a value, but a benchmark that has failed ever since is news.
        changes += changes_of(segments.levels[-1].last, points[last_value + 1].value, last_value, last_value + 1)
    newest = [
        (change, is_clear(jump, numbers, segments, series.is_ours))
        for jump in jumps(numbers, segments, series.metric.noisy)
        for change in changes_at(jump)
    ]
    changes += [jump for jump, _ in newest if jump.found and all(jump.found is not each.found for each in changes)]
    changes.sort(key=lambda change: timeline.place[change.bad.id])
    return SeriesAnalysis(
        series,
        tuple(points[place] for place in places),
        segments.levels,
        tuple(changes),
        regressions_of(changes, series.metric),
        tuple((points[index].revision, text) for index, text in moves),
        tuple(jump for jump, clear in newest if clear and not (jump.found or jump.is_refuted)),
    )


def _quiet_recoveries(regressions: Sequence[Regression], values: Sequence[float]) -> list[int]:
    """Where an exact series got back for good to its value before a step, by moves too small to be steps."""
    found = set()
    for cause in (each.cause for each in regressions if not each.fix and is_number(each.cause.after)):
        kinds = [change_kind(cause.before, value, cause.series.metric.direction) for value in values]
        last_worse = max((n for n, kind in enumerate(kinds) if kind is ChangeKind.REGRESSION), default=len(values))
        if last_worse + 1 < len(values):
            before, after = values[last_worse : last_worse + 2]
            if abs(after - before) <= smallest_step(False) * min(abs(before), abs(after)):
                found.add(last_worse + 1)
    return sorted(found)


def _parts(
    step: tuple[Value, Value], found: Sequence[Change], metric: Metric
) -> list[tuple[Change | None, tuple[Value, Value]]]:
    """A step with several culprits is a step for each. Their values are scaled to the level in the results."""
    if len(found) < 2:
        return [(next(iter(found), None), step)]
    level, searched = step[0], found[0].before
    scale = level / searched if is_number(level) and is_number(searched) and level * searched > 0 else 1.0

    def scaled(value: Value) -> Value:
        return value * scale if is_number(value) else value

    slight = _slight_losses(found, metric, size_of(*step) * (1 - MOST))
    return [(change, (scaled(change.before), scaled(change.after))) for change in found if change not in slight]


def _slight_losses(found: Sequence[Change], metric: Metric, at_most: float) -> list[Change]:
    """A search also finds losses too slight to be steps. These are the slightest, as many as add up to this size."""

    def size(change: Change) -> float:
        return size_of(change.before, change.after)

    losses = (each for each in found if change_kind(each.before, each.after, metric.direction) is ChangeKind.REGRESSION)
    slight = sorted((each for each in losses if size(each) < math.log1p(SMALLEST_STEP)), key=size)
    return slight[: bisect_right(list(accumulate(map(size, slight))), at_most)]


def regressions_of(changes: Sequence[SeriesChange], metric: Metric) -> tuple[Regression, ...]:
    unfixed: list[SeriesChange] = []
    fixed = []
    for change in changes:
        if change.kind is ChangeKind.REGRESSION:
            unfixed.append(change)
        elif change.kind is ChangeKind.IMPROVEMENT and not is_number(change.before):
            # Any number ends a run of NaN. What moved meanwhile is a step of its own, which follows.
            while unfixed and not is_number(unfixed[-1].after):
                fixed.append(Regression(unfixed.pop(), change))
        elif change.kind is ChangeKind.IMPROVEMENT:
            fixed += [Regression(cause, change) for cause in unfixed if undoes(change.after, cause, metric)]
            unfixed = [cause for cause in unfixed if not undoes(change.after, cause, metric)]
    return (*fixed, *(Regression(cause, None) for cause in unfixed))


def undoes(value: Value, cause: SeriesChange, metric: Metric) -> bool:
    """Whether the value is no worse than the level before that step, within noise."""
    if isinstance(value, Failure) or isinstance(cause.before, Failure) or isinstance(cause.after, Failure):
        return False
    if change_kind(cause.before, value, metric.direction) is not ChangeKind.REGRESSION:
        return True
    slack = smallest_step(metric.noisy) * abs(cause.before)
    if metric.noisy and math.isfinite(cause.size):
        left_over = min(LEFT_OVER * min(cause.size, 1), CLEAR_GAP * cause.noise)
        slack = max(slack, abs(cause.before) * math.expm1(left_over))
    return abs(value - cause.before) <= slack


def command_for(series: Series, good: Revision, bad: Revision, timeline: Timeline) -> str:
    span = "..".join(revision.id[:12] if revision.is_commit else revision.id for revision in (good, bad))
    words = ["trainbisect", "find", span]
    if bad.is_commit:
        home = repository_of_commit(web_address(bad.url)) or web_address(timeline.repository.url)
        words += ["--repo", home or "."]
    elif bad.subject:  # which is its package and its version
        words += ["--package", bad.subject.split()[0]]
    params = param_words(dict(series.params))
    if not series.takes_bench:
        return shlex.join([*words, "--asv", series.benchmark, *params])
    return shlex.join([*words, "--bench", series.bench, *params, "--metric", series.metric.name])
