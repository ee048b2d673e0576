"""Which steps in the results no search has covered yet, and how few searches can cover them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from trainbisect.values.change import ChangeKind, same_way
from trainbisect.values.events import Event
from trainbisect.values.metric import is_number
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.records.sweep import StoredStep
from trainbisect.values.series import SeriesAnalysis, SeriesChange
from trainbisect.values.timeline import Timeline
from trainbisect.values.workload import Configuration


@dataclass(frozen=True)
class CommitSpan:
    """The commits after one place in the timeline, up to another."""

    good: int
    bad: int

    def overlaps(self, other: "CommitSpan") -> bool:
        return self.good < other.bad and other.good < self.bad

    def joined(self, other: "CommitSpan") -> "CommitSpan":
        return CommitSpan(min(self.good, other.good), max(self.bad, other.bad))

    def without(self, other: "CommitSpan") -> list["CommitSpan"]:
        parts = CommitSpan(self.good, min(self.bad, other.good)), CommitSpan(max(self.good, other.bad), self.bad)
        return [part for part in parts if part.good < part.bad]


@dataclass(frozen=True, eq=False)
class WatchedSeries:
    configuration: Configuration
    analysis: SeriesAnalysis
    timeline: Timeline
    searches: Sequence[SearchRecord]  # those that `run --find` made for this metric
    events: Sequence[Event]  # of all the swept series, as the site lists them

    def new_steps(self, min_effect: float | None) -> Iterator["NewStep"]:
        """A noisy step's range shifts as points are added. Only the part that no search has seen is new."""
        searched = list(map(self.span_of, self.searches))
        for change in (*self.analysis.changes, *self.analysis.jumps):
            if change.search or change.is_refuted or not _is_worth_a_search(change, min_effect):
                continue
            # The range that the steps of an event share is searched first. Should this step lie elsewhere, the rest is.
            shared = (self.span_of(event) for event in self.events if any(each.step is change for each in event.moved))
            parts = [next((span for span in shared if self._is_worth_trying(span, change)), self.span_of(change))]
            for span in searched:
                if self.would_see(span, change):
                    parts = [rest for part in parts for rest in part.without(span)]
            yield from (NewStep(self, change, part) for part in parts if part not in searched)

    def would_see(self, span: CommitSpan, change: SeriesChange) -> bool:
        """A search compares its ends. It misses a step that is undone between them, or that a crash at one hides."""
        for other in (*self.analysis.changes, *self.analysis.jumps):
            undoes = not same_way((other.before, other.after), (change.before, change.after))
            if undoes and span.overlaps(self.span_of(other)):
                return False
        values = {self.timeline.place[point.revision.id]: point.value for point in self.analysis.series.points}
        ends = (values.get(span.good), change.before), (values.get(span.bad), change.after)
        return all(end is not None and is_number(end) == is_number(value) for end, value in ends)

    def _is_worth_trying(self, span: CommitSpan, change: SeriesChange) -> bool:
        return self.would_see(span, change) and not any(span.overlaps(self.span_of(each)) for each in self.searches)

    def span_of(self, ends: SeriesChange | SearchRecord | Event) -> CommitSpan:
        return CommitSpan(self.timeline.place[ends.good.id], self.timeline.place[ends.bad.id])

    def stored(self, change: SeriesChange) -> StoredStep:
        values = change.before, change.after
        metric = change.series.metric
        return StoredStep(self.configuration, metric, change.kind, *values, change.good, change.bad, change.culprit)


@dataclass(frozen=True)
class NewStep:
    watched: WatchedSeries
    change: SeriesChange
    span: CommitSpan

    @property
    def stored(self) -> StoredStep:
        revisions = self.watched.timeline.revisions
        good, bad = revisions[self.span.good], revisions[self.span.bad]
        return replace(self.watched.stored(self.change), good=good, bad=bad)

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """Regressions that nobody has fixed come first, and the newest of them, so that a backlog delays no news."""
        is_fixed = any(each.fix and each.cause is self.change for each in self.watched.analysis.regressions)
        return self.change.kind is not ChangeKind.REGRESSION, is_fixed, -self.span.bad

    def is_served_by(self, span: CommitSpan) -> bool:
        """A wider search must not find again what an earlier one has reported."""
        searched = map(self.watched.span_of, self.watched.searches)
        is_new = not any(map(span.overlaps, searched))
        return span == self.span or (is_new and self.watched.would_see(span, self.change))


def next_search(steps: Sequence[NewStep]) -> tuple[CommitSpan, list[NewStep]]:
    """The most urgent step, with those of its configuration that the same runs can serve."""
    first, *others = sorted(steps, key=lambda step: step.urgency)
    span, together = first.span, [first]
    for step in others:
        if step.watched.configuration == first.watched.configuration and step.span.overlaps(span):
            wider = span.joined(step.span)
            if all(each.is_served_by(wider) for each in (*together, step)):
                span, together = wider, [*together, step]
    return span, together


def _is_worth_a_search(change: SeriesChange, min_effect: float | None) -> bool:
    before, after = change.before, change.after
    if not (is_number(before) and is_number(after)):
        return True
    if change.is_side_effect or change.series.has_caveat:
        return False
    return abs(after - before) >= (min_effect or 0) * abs(before)
