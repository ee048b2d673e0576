"""The report of a search, for a terminal."""

from collections.abc import Sequence

from rich.text import Text

from trainbisect.base.formatting import confidence_text
from trainbisect.base.text import printable
from trainbisect.report.find import wording
from trainbisect.report.terminal import command_lines, labelled, print_lines
from trainbisect.report.wording import revision_name
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.profile import Hunk
from trainbisect.values.records.search import Change, SearchRecord

_COLOURS = {ChangeKind.REGRESSION: "red", ChangeKind.IMPROVEMENT: "green", ChangeKind.CHANGE: "yellow"}
_DIFF_COLOURS = {"-": "red", "+": "green", "@": "dim"}


def print_search(record: SearchRecord) -> None:
    lines = [line for group in wording.by_culprit(record.changes) for line in _finding(record, group)]
    conclusions = [text for text in map(wording.conclusion, record.outcomes) if text]
    lines += [Text(printable(text), "bold" if not record.changes else "") for text in conclusions]
    lines += [Text()] if conclusions else []
    span = f"{record.good.label}..{record.bad.label} of {record.history}, {wording.noun(record, record.length)}"
    lines += [labelled(*each) for each in [("range", span), ("workload", record.workload), *wording.facts(record)]]
    lines += [Text(), *command_lines("Repeat it:", record.command)]
    if record.next_command:
        lines += command_lines("Go on into the commits:", record.next_command)
    print_lines(lines)


def _finding(record: SearchRecord, group: Sequence[Change]) -> list[Text]:
    lines = [
        Text(f"{wording.heading(each)}: {printable(wording.movement(record, each))}", f"bold {_COLOURS[each.kind]}")
        for each in group
    ]
    change = group[0]
    if culprit := change.culprit:
        lines += [
            labelled("culprit", revision_name(culprit), "bold"),
            *([labelled("author", culprit.author)] if culprit.author else []),
            *([] if culprit.is_environment else [labelled("date", f"{culprit.date:%Y-%m-%d}")]),
            *([labelled("link", link)] if (link := culprit.pull_request_url or culprit.url) else []),
            *([labelled("merged by", revision_name(change.merge))] if change.merge else []),
            labelled("confidence", confidence_text(min(each.confidence for each in group))),
        ]
    elif len(change.suspects) > wording.MOST_SUSPECTS_LISTED:
        first, last = change.suspects[0], change.suspects[-1]
        count = wording.noun(record, len(change.suspects))
        lines.append(labelled("suspects", f"{count}, from {first.label} to {last.label}"))
    else:
        lines += [labelled("suspect", revision_name(suspect)) for suspect in change.suspects]
    if change.likeliest:
        lines += [labelled("likeliest", revision_name(change.likeliest)), labelled("", wording.LIKELIEST)]
    lines += [labelled(*each) for each in wording.details(record, group)]
    lines += [labelled("" if index else "output", line) for index, line in enumerate(wording.output(change))]
    lines += [labelled("note", note) for note in wording.notes(group)]
    lines += [labelled("" if index else "why", text) for index, text in enumerate(wording.why(group))]
    for label, texts, hunks in wording.causes(record, group):
        lines += [*(labelled(label, text) for text in texts), *(line for hunk in hunks for line in _hunk(hunk))]
    return [*lines, Text()]


def _hunk(hunk: Hunk) -> list[Text]:
    lines = [Text(), Text(f"  {printable(hunk.path)}:{hunk.line}", "bold")]
    for line in wording.hunk_lines(hunk.diff):
        lines.append(Text(f"  {printable(line)}", _DIFF_COLOURS.get(line[:1], "")))
    return lines
