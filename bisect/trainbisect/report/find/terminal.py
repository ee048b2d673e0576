"""The report of a search, for a terminal."""

from rich.console import Console
from rich.text import Text

from trainbisect.base.formatting import confidence_text
from trainbisect.base.text import printable
from trainbisect.report import wording
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import Change, Hunk, SearchRecord
from trainbisect.values.revision import Revision

_COLOURS = {ChangeKind.REGRESSION: "red", ChangeKind.IMPROVEMENT: "green", ChangeKind.CHANGE: "yellow"}
_DIFF_COLOURS = {"-": "red", "+": "green", "@": "dim"}


def print_search(record: SearchRecord) -> None:
    lines = [line for change in record.changes for line in _change(record, change)]
    conclusions = [text for text in map(wording.conclusion, record.outcomes) if text]
    lines += [Text(printable(text), "bold" if not record.changes else "") for text in conclusions]
    lines += [Text()] if conclusions else []
    lines += [
        _row(
            "range",
            f"{record.good.label}..{record.bad.label} of {record.history}, {wording.noun(record, record.length)}",
        ),
        _row("workload", record.workload),
        *(_row("environment", text) for text in wording.environments(record)),
        _row("machine", wording.machine_summary(record)),
        _row("effort", wording.effort(record)),
        *(_row("failed", text) for text in wording.failed_runs(record)),
        *(_row("note", note) for note in record.notes),
        Text(),
        Text("Repeat it:"),
        Text(f"  {printable(record.command)}", "cyan"),
    ]
    if record.next_command:
        lines += [Text("Go on into the commits:"), Text(f"  {printable(record.next_command)}", "cyan")]
    Console(highlight=False, soft_wrap=True).print(Text("\n").join([Text(), *lines]))


def _change(record: SearchRecord, change: Change) -> list[Text]:
    title = f"{wording.heading(change)}: {printable(wording.movement(change))}"
    lines = [Text(title, f"bold {_COLOURS[change.kind]}")]
    if culprit := change.culprit:
        lines += [
            _row("culprit", _named(culprit), "bold"),
            *([_row("author", culprit.author)] if culprit.author else []),
            *([] if culprit.is_environment else [_row("date", f"{culprit.date:%Y-%m-%d}")]),
            *([_row("link", link)] if (link := culprit.pull_request_url or culprit.url) else []),
            *([_row("merged by", _named(change.merge))] if change.merge else []),
            _row("confidence", confidence_text(change.confidence)),
        ]
    elif len(change.suspects) > wording.MOST_SUSPECTS_LISTED:
        first, last = change.suspects[0], change.suspects[-1]
        lines.append(
            _row("suspects", f"{wording.noun(record, len(change.suspects))}, from {first.label} to {last.label}")
        )
    else:
        lines += [_row("suspect", _named(suspect)) for suspect in change.suspects]
    if share := wording.share(record, change):
        lines.append(_row("share", share))
    lines += [_row("note", note) for note in change.notes]
    if change.explanation:
        findings = wording.findings(change.explanation)
        lines += [_row("" if index else "behaviour", text) for index, text in enumerate(findings)]
    if change.reversal:
        lines.append(_row("cause", wording.undoing(change, change.reversal)))
        lines += [line for hunk in change.reversal.hunks for line in _hunk(hunk)]
    return [*lines, Text()]


def _hunk(hunk: Hunk) -> list[Text]:
    lines = [Text(), Text(f"  {printable(hunk.path)}:{hunk.line}", "bold")]
    for line in wording.hunk_lines(hunk.diff):
        lines.append(Text(f"  {printable(line)}", _DIFF_COLOURS.get(line[:1], "")))
    return lines


def _named(revision: Revision) -> str:
    if revision.is_commit:
        return f"{revision.label}  {revision.subject}"
    return f"{wording.kind_of_revision(revision)} {revision.label}"


def _row(label: str, text: str, style: str = "") -> Text:
    return Text.assemble((f"  {label:<12} ", "dim"), (printable(text), style))
