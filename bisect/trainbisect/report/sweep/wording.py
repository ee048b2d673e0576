"""Phrases that the reports of a sweep share."""

from collections import Counter

from trainbisect.base.formatting import counted, listed
from trainbisect.report.find.wording import conclusion
from trainbisect.report.values import pair_with_unit
from trainbisect.values.change import ChangeKind
from trainbisect.values.counts import META, NOT_MEASURED
from trainbisect.values.metric import Failure
from trainbisect.values.records.search import SearchRecord, Verdict
from trainbisect.values.records.sweep import StoredStep, SweepRecord, TaskStatus, UnsearchedStep


def headline(record: SweepRecord) -> str:
    """What the searches came to, worst first."""
    changes = [change for search in record.searches for change in search.changes]
    culprits = {
        kind: {each.culprit.id for each in changes if each.culprit and each.kind is kind} for kind in ChangeKind
    }
    unpinned = {each.suspects for each in changes if not each.culprit and each.kind is ChangeKind.REGRESSION}
    verdicts = Counter(search.verdict for search in record.searches)
    unsearched = {(left.step.configuration, left.step.bad) for left in record.unsearched}
    counts = [
        (len(culprits.pop(ChangeKind.REGRESSION)), "new regression", ""),
        (len(unpinned), "new regression not pinned down", "new regressions not pinned down"),
        *((len(commits), f"new {kind.value}", "") for kind, commits in culprits.items()),
        (verdicts[Verdict.INCONCLUSIVE], "inconclusive search", "inconclusive searches"),
        (verdicts[Verdict.NO_CHANGE], "search found no change", "searches found no change"),
        (len(unsearched), "step not searched", "steps not searched"),
    ]
    text = ", ".join(counted(*each) for each in counts if each[0])
    text = text or ("No new step" if record.compared else "Nothing could be compared")
    if record.new_series or record.fixed_files:
        moved = dict.fromkeys(move.metric.name for each in record.new_series for move in each.moves)
        result = f"{listed(list(moved), most=3)} moved" if moved else "that edit was not judged"
        text += f"; the benchmark was edited, and {result}"
    if still_open := {(step.culprit or step.bad).id for step in record.still_open}:
        text += f"; {counted(len(still_open), 'earlier regression')} still open"
    if broken := {task.configuration for task in record.tasks if task.status is TaskStatus.ERROR}:
        text += f"; {counted(len(broken), 'configuration')} could not be set up"
    if record.never_ran:
        text += f"; {counted(len(record.never_ran), 'configuration')} failed at every commit"
    return text


def notes(record: SweepRecord) -> list[str]:
    edits = [
        f"{each.configuration}: the benchmark was edited, so a new series begins. "
        + (f"From old to new: {'; '.join(map(step_movement, each.moves))}." if each.moves else "No value moved.")
        for each in record.new_series
    ]
    if names := record.fixed_files:
        edits.append(
            f"These commits edit {listed(names, most=3)}, but every run used the working tree's copy, so no step can "
            f"show that edit. To run each commit's own, give the benchmark a `hold` that leaves it out, as hold = []."
        )
    is_pretended = any(task.configuration.params.get("device") == META for task in record.tasks)
    return [*edits, *record.notes, *([f"These are {NOT_MEASURED}."] if is_pretended else [])]


def measured(record: SweepRecord) -> list[tuple[str, list[str]]]:
    """For each configuration, a line that counts its runs, and a line for each thing that went wrong."""
    entries = []
    for configuration in dict.fromkeys(task.configuration for task in record.tasks):
        tasks = [task for task in record.tasks if task.configuration == configuration]
        counts, faults = Counter(task.status for task in tasks), []
        for status, reason in dict.fromkeys((task.status, task.reason) for task in tasks if task.reason):
            alike = [task for task in tasks if (task.status, task.reason) == (status, reason)]
            labels, failure = [task.revision.label for task in alike], alike[0].failure
            more = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            place = "" if len(labels) == len(tasks) else f" at {labels[0]}{more}"
            faults.append(f"{status.value}{place}: {failure.text if failure else reason}")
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
