"""What a sweep did, in a few lines."""

from trainbisect.base.formatting import counted, duration_text
from trainbisect.base.text import printable
from trainbisect.report.find.wording import heading, movement
from trainbisect.report.sweep import wording
from trainbisect.report.wording import revision_name
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.records.sweep import StoredStep, SweepRecord, UnsearchedStep


def sweep_summary(record: SweepRecord) -> str:
    lines = [f"set aside {file.path}: {file.reason}" for file in record.set_aside]
    for summary, faults in wording.measured(record):
        lines += [summary, *(f"  {fault}" for fault in faults)]
    lines.append(f"results of machine {record.machine} are in {record.results} ({duration_text(record.seconds)})")
    further = _findings(record) if record.find else (f"  note: {note}" for note in wording.notes(record))
    return printable("\n".join([*lines, *further]))


def _findings(record: SweepRecord) -> list[str]:
    paragraphs = [
        [wording.headline(record), *(f"  note: {note}" for note in wording.notes(record))],
        *map(_search, record.searches),
        *map(_unsearched, record.unsearched),
        *map(_still_open, record.still_open),
    ]
    # A crash reads the same for every metric.
    return list(dict.fromkeys("\n".join(["", *paragraph]) for paragraph in paragraphs))


def _search(search: SearchRecord) -> list[str]:
    changes = dict.fromkeys(
        f"  {heading(change)}: {movement(search, change)}{_blamed(change)}" for change in search.changes
    )
    conclusions = (f"  {text}" for text in wording.conclusions(search))
    return [f"{search.workload}, {wording.span(search)}", *changes, *conclusions, f"  repeat it: {search.command}"]


def _blamed(change: Change) -> str:
    if change.culprit:
        return f"\n    culprit  {revision_name(change.culprit)}"
    if not change.suspects:
        return ""
    first, last = change.suspects[0].label, change.suspects[-1].label
    return f"\n    {counted(len(change.suspects), 'suspect')}, from {first} to {last}"


def _unsearched(left: UnsearchedStep) -> list[str]:
    step = left.step
    title = f"Not searched: {step.configuration}, {wording.span(step)}: {wording.step_movement(step)}"
    return [title, *(f"  {line}" for line in wording.why_unsearched(left).splitlines())]


def _still_open(step: StoredStep) -> list[str]:
    place = f"culprit  {revision_name(step.culprit)}" if step.culprit else f"in {wording.span(step)}"
    return [f"Still open: {step.configuration}: {wording.step_movement(step)}", f"  {place}"]
