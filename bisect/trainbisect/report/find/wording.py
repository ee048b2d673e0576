"""Phrases that the reports of a search share."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from trainbisect.base.formatting import counted, duration_text, percent, scaled_unit
from trainbisect.report.explain.wording import explanation_lines
from trainbisect.report.values import pair_with_unit, to_text, with_unit
from trainbisect.report.wording import (
    device_facts,
    direction_text,
    environment_summary,
    last_output,
    length_facts,
    machine_summary,
)
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Failure, Metric, finite, is_number
from trainbisect.values.records.profile import Hunk, IncidentKind
from trainbisect.values.records.search import Change, MetricOutcome, Reversal, SearchRecord, Verdict

MOST_SUSPECTS_LISTED = 20  # the JSON has them all
UNPROVED = "these hunks are the likeliest cause, but no run has shown it"
BESIDE = "the hunk that is nearest to the failing line; --hunks tests which are the cause"
LIKELIEST = "unproved: the search stopped before it could confirm this"
MOST_HUNK_LINES = 40  # a hunk can be a whole new file; the JSON and the patch have it all


def noun(record: SearchRecord, count: int) -> str:
    return counted(count, record.noun or record.bad.noun)


def by_culprit(changes: Iterable[Change]) -> list[list[Change]]:
    """A culprit is reported once, with all that it moved. In each group a regression comes first."""
    groups: dict[object, list[Change]] = {}
    for at, change in enumerate(changes):
        groups.setdefault(change.culprit or at, []).append(change)
    return [sorted(group, key=lambda each: each.kind is not ChangeKind.REGRESSION) for group in groups.values()]


def details(record: SearchRecord, group: Sequence[Change]) -> list[tuple[str, str]]:
    """Labelled lines on each metric's share and direction."""
    lines = []
    for change in group:
        metric = f"{change.metric}: " if len(group) > 1 else ""
        texts = (("share", _share(record, change)), ("direction", _direction(record, change)))
        lines += [(label, metric + text) for label, text in texts if text]
    return lines


def notes(group: Sequence[Change]) -> list[str]:
    return list(dict.fromkeys(note for change in group for note in change.notes))


def why(group: Sequence[Change]) -> list[str]:
    return next((explanation_lines(change.explanation) for change in group if change.explanation), [])


def causes(record: SearchRecord, group: Sequence[Change]) -> list[tuple[str, list[str], tuple[Hunk, ...]]]:
    """Each set of hunks once, with its label and what is known of it."""
    texts: dict[tuple[str, tuple[Hunk, ...]], list[str]] = {}
    for change in group:
        if change.reversal:
            texts.setdefault(("cause", change.reversal.hunks), []).append(undoing(record, change, change.reversal))
        elif change.unproved_hunks:
            texts["unproved", change.unproved_hunks] = [UNPROVED]
    if not texts and (beside := _hunk_beside(group)):
        texts["beside it", (beside,)] = [BESIDE]
    return [(label, lines, hunks) for (label, hunks), lines in texts.items()]


def _hunk_beside(group: Sequence[Change]) -> Hunk | None:
    """The one in the function where a new error is raised, or else in its nearest caller."""
    incidents = (each for change in group if change.explanation for each in change.explanation.incidents)
    error = next((each for each in incidents if each.kind is IncidentKind.ERROR and each.is_new), None)
    if error is None or error.hunk is None:
        return None
    return _around(error.hunk, error.line) if error.hunk.path == error.path and error.line else error.hunk


def _around(hunk: Hunk, line: int) -> Hunk:
    """Of a hunk that is too long to show, the part that has this line."""
    header = re.search(r"^@@ \S+ \+(\d+).*\n", hunk.diff, re.MULTILINE)
    if header is None or hunk.diff.count("\n") <= MOST_HUNK_LINES:
        return hunk
    lines = hunk.diff[header.end() :].splitlines(keepends=True)
    numbers = list(accumulate((not each.startswith("-") for each in lines), initial=int(header[1])))
    start = max(0, min(bisect_left(numbers, line), len(lines)) - MOST_HUNK_LINES // 4)
    return Hunk(hunk.path, numbers[start], "".join(lines[start : start + MOST_HUNK_LINES // 3]))


def movement(record: SearchRecord, change: Change) -> str:
    if text := failing(change):
        return text
    before, after = change.before, change.after
    text = f"{change.metric} {' → '.join(pair_with_unit(before, after, _metric_of(record, change).unit))}"
    if failures := [value for value in (after, before) if isinstance(value, Failure)]:
        return f"{text} ({failures[0].text})"
    if is_number(before) and is_number(after) and before > 0 and 0.01 < after / before < 100:
        return f"{text} ({percent(after / before - 1, signed=True)})"
    return text


def failing(change: Change) -> str:
    """For a change into an error or out of one, which is about no metric. Otherwise empty."""
    before, after = (value if isinstance(value, Failure) and value.is_evidence else None for value in change.values)
    if before and after:
        return f"the run fails in another way ({after.text}, in place of {before.text})"
    if after:
        return f"{'more runs fail' if change.failures else 'the run fails'} ({after.text})"
    if before:
        return f"{'fewer runs fail' if change.failures else 'the run no longer fails'} ({before.text})"
    return ""


def output(change: Change) -> list[str]:
    failure = next((value for value in (change.after, change.before) if isinstance(value, Failure)), None)
    return last_output(failure) if failure else []


def _direction(record: SearchRecord, change: Change) -> str:
    """Why the change is called what it is. Empty where the direction was declared, or has no part in that."""
    metric = _metric_of(record, change)
    return direction_text(metric) if metric.direction_reason and all(map(is_number, change.values)) else ""


def _metric_of(record: SearchRecord, change: Change) -> Metric:
    return next((each.metric for each in record.outcomes if each.metric.name == change.metric), Metric(change.metric))


def _share(record: SearchRecord, change: Change) -> str | None:
    """Its part of the whole gap, which is worth saying only where a metric has several steps."""
    if change.share is None or sum(other.metric == change.metric for other in record.changes) < 2:
        return None
    return share_text(change.share)


def share_text(part: float) -> str:
    return f"{percent(abs(part))} of the gap between the ends{', the other way' * (part < 0)}"


def heading(change: Change) -> str:
    kind = change.kind.value.capitalize()
    if change.gradual:
        return f"Gradual {kind.lower()}, with no single culprit"
    return kind if change.culprit else f"{kind}, not pinned down"


def undoing(record: SearchRecord, change: Change, reversal: Reversal) -> str:
    count = len(reversal.hunks)
    which = "this hunk" if count == 1 else f"these {count} hunks"
    among = f" (of {reversal.out_of:,})" if reversal.out_of > count else ""
    if failing(change):
        return f"undoing {which}{among} makes the run {'work again' if is_number(reversal.value) else 'fail as before'}"
    value = to_text(reversal.value)
    if is_number(reversal.value):
        divisor, unit = scaled_unit(_metric_of(record, change).unit, *finite(change.values))
        value = with_unit(to_text(reversal.value / divisor, 6), unit)
    return f"undoing {which}{among} takes {change.metric} back to {value}"


def hunk_lines(diff: str) -> list[str]:
    lines = [line.removesuffix("\r") for line in diff.removesuffix("\n").split("\n")]
    more = len(lines) - MOST_HUNK_LINES
    return lines if more <= 1 else [*lines[:MOST_HUNK_LINES], f"... and {more} more lines"]


def conclusion(outcome: MetricOutcome) -> str | None:
    """What there is to say of a metric besides its changes."""
    name = outcome.metric.name
    if outcome.verdict is Verdict.INCONCLUSIVE:
        return f"Inconclusive for {name}: {outcome.reason.rstrip('.')}."
    if outcome.verdict is Verdict.FOUND or outcome.is_aside:
        return None
    if not outcome.ruled_out:
        return f"No change in {name}: it is the same at both ends."
    noise = f" One run varies by about {percent(outcome.noise)}." if outcome.noise else ""
    size = percent(outcome.ruled_out)
    return f"No change in {name}: a difference of {size} or more between the ends is ruled out.{noise}"


def _effort(record: SearchRecord) -> str:
    made = record.runs_made
    reused = f", and {record.runs_reused} from the journal (--fresh ignores it)" if record.runs_reused else ""
    return f"{counted(made, 'measurement')} in {duration_text(record.seconds)}{reused}"


def _environments(record: SearchRecord) -> list[str]:
    """A line for each. Where there are several, each also says which revisions ran in it."""
    keys: dict[str, set[str]] = {}
    for environment in record.environments:
        keys.setdefault(environment_summary(environment), set()).add(environment.key)
    if len(keys) < 2:
        return list(keys)
    return [f"{_ran_in(record, keys[summary])}{summary}" for summary in keys]


def _ran_in(record: SearchRecord, keys: set[str]) -> str:
    ran = {each.revision for each in record.measurements if each.environment in keys}
    revisions = [revision for _, revision in record.measured if revision.id in ran]
    if not revisions:
        return ""
    if revisions[0].is_environment:
        return "on both sides: "
    return f"at {' to '.join(dict.fromkeys([revisions[0].label, revisions[-1].label]))}: "


def _failed_runs(record: SearchRecord) -> list[str]:
    """One line for each kind of failure that was met."""
    labels = {revision.id: revision.label for _, revision in record.measured}
    failed = [(each.failure, each.revision) for each in record.measurements if each.failure and not each.warm]
    lines = []
    for signature, count in Counter(failure.signature for failure, _ in failed).items():
        failure, revision = next(entry for entry in failed if entry[0].signature == signature)
        more = f" and in {counted(count - 1, 'more run')}" if count > 1 else ""
        lines.append(f"at {labels[revision]}{more}: {failure.text}" + (f" (log: {failure.log})" if failure.log else ""))
    return lines


def facts(record: SearchRecord) -> list[tuple[str, str]]:
    """Labelled lines that follow the range and the workload."""
    return [
        *(("environment", text) for text in _environments(record)),
        ("machine", f"{machine_summary(record.machine)}, {record.machine.os}"),
        *device_facts(record.device),
        *length_facts(record.steps),
        ("effort", _effort(record)),
        *(("failed", text) for text in _failed_runs(record)),
        *(("note", note) for note in record.notes),
    ]
