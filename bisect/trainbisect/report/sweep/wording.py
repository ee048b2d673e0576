"""Phrases that the reports of a sweep share."""

from collections import Counter

from trainbisect.base.formatting import counted
from trainbisect.report.find.wording import conclusion
from trainbisect.report.values import pair_with_unit
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Failure
from trainbisect.values.records.search import SearchRecord, Verdict
from trainbisect.values.records.sweep import StoredStep, SweepRecord, TaskStatus, UnsearchedStep


def headline(record: SweepRecord) -> str:
    """What the searches came to, worst first."""
    changes = [change for search in record.searches for change in search.changes]
    culprits = {
        kind: {each.culprit.id for each in changes if each.culprit and each.kind is kind} for kind in ChangeKind
    }
    verdicts = Counter(search.verdict for search in record.searches)
    unsearched = {(left.step.configuration, left.step.bad) for left in record.unsearched}
    counts = [
        *((len(culprits[kind]), f"new {kind.value}", "") for kind in ChangeKind),
        (verdicts[Verdict.INCONCLUSIVE], "inconclusive search", "inconclusive searches"),
        (verdicts[Verdict.NO_CHANGE], "search found no change", "searches found no change"),
        (len(unsearched), "step not searched", "steps not searched"),
    ]
    text = ", ".join(counted(*each) for each in counts if each[0]) or "No new step"
    if still_open := {(step.culprit or step.bad).id for step in record.still_open}:
        text += f"; {counted(len(still_open), 'earlier regression')} still open"
    if broken := {task.configuration for task in record.tasks if task.status is TaskStatus.ERROR}:
        text += f"; {counted(len(broken), 'configuration')} could not be set up"
    return text


def measured(record: SweepRecord) -> list[tuple[str, list[str]]]:
    """For each configuration, a line that counts its runs, and a line for each thing that went wrong."""
    entries = []
    for configuration in dict.fromkeys(task.configuration for task in record.tasks):
        tasks = [task for task in record.tasks if task.configuration == configuration]
        counts, faults = Counter(task.status for task in tasks), []
        for status, reason in dict.fromkeys((task.status, task.reason) for task in tasks if task.reason):
            labels = [task.revision.label for task in tasks if (task.status, task.reason) == (status, reason)]
            more = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            place = "" if len(labels) == len(tasks) else f" at {labels[0]}{more}"
            faults.append(f"{status.value}{place}: {reason}")
        summary = ", ".join(f"{counts[status]} {status.value}" for status in TaskStatus if counts[status])
        entries.append((f"{configuration}: {summary}", faults))
    return entries


def span(ends: SearchRecord | StoredStep) -> str:
    return f"{ends.good.label}..{ends.bad.label}"


def step_movement(step: StoredStep) -> str:
    if isinstance(step.after, Failure):
        return f"the run fails ({step.after.text})"
    return f"{step.metric.name} {' → '.join(pair_with_unit(step.before, step.after, step.metric.unit))}"


def conclusions(search: SearchRecord) -> list[str]:
    return list(filter(None, map(conclusion, search.outcomes)))


def why_unsearched(left: UnsearchedStep) -> str:
    if left.error:
        return f"the search could not run: {left.error}"
    return "the limit on searches (--max-searches) was reached; the next call carries on"
