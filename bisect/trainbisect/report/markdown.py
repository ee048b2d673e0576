"""The report of a search in Markdown, ready to paste into a bug report."""

import re
from urllib.parse import quote

from trainbisect.base.formatting import confidence_text
from trainbisect.base.text import printable
from trainbisect.report import wording
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.revision import Revision


def search_markdown(record: SearchRecord) -> str:
    regressions_first = sorted(record.changes, key=lambda change: change.kind is not ChangeKind.REGRESSION)
    lines = [line for change in regressions_first for line in _change(record, change)]
    lines += [f"{escaped(text)}\n" for text in map(wording.conclusion, record.outcomes) if text]
    span = f"{code(f'{record.good.label}..{record.bad.label}')} of {code(record.history)}"
    lines += [
        "| | |",
        "|---|---|",
        f"| Range | {_in_cell(span)}, {wording.noun(record, record.length)} |",
        f"| Workload | {_in_cell(code(record.workload))} |",
        *(f"| Environment | {escaped(text)} |" for text in wording.environments(record)),
        f"| Machine | {escaped(wording.machine_summary(record))} |",
        f"| Effort | {escaped(wording.effort(record))} |",
        *(f"| Failed | {escaped(text)} |" for text in wording.failed_runs(record)),
        *(f"| Note | {escaped(note)} |" for note in record.notes),
        "",
        "Repeat it:\n",
        block(record.command, "sh"),
    ]
    if record.next_command:
        lines += ["\nGo on into the commits:\n", block(record.next_command, "sh")]
    return "\n".join([*lines, *_packages(record)]) + "\n"


def _packages(record: SearchRecord) -> list[str]:
    """A reader does not have the interpreter that a command names, but can make one like it."""
    regression = next((each for each in record.changes if each.kind is ChangeKind.REGRESSION), None)
    revision = (regression and regression.culprit) or record.bad
    keys = {each.environment for each in record.measurements if each.revision == revision.id}
    environment = next((each for each in record.environments if each.key in keys), None)
    if environment is None or not environment.packages or revision.is_environment:
        return []
    pins = "\n".join(f"{name}=={version}" for name, version in sorted(environment.packages.items()))
    python = escaped(environment.python_version)
    said = f"{code(revision.label)} ran on Python {python} with these, in place of any copy of itself among them:\n"
    return ["\n<details><summary>All the packages</summary>\n", said, block(pins, "text"), "\n</details>"]


def explanation_markdown(explanation: Explanation) -> str:
    lines = [
        f"### From {code(explanation.good.label)} to {code(explanation.bad.label)}\n",
        *(f"- {escaped(text)}" for text in wording.findings(explanation)),
    ]
    if explanation.operators:
        lines += ["", "| Operator | Calls | Host ms, one run |", "|---|--:|--:|"]
        lines += [f"| {' | '.join(map(escaped, wording.operator_cells(each)))} |" for each in explanation.operators]
    lines += ["", f"Watched {escaped(explanation.watched)}, under {code(explanation.workload)}."]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    """Text that stays text: no markup, and no mention or issue reference that would notify someone."""
    text = re.sub(r"([\\`*\[\]<>|~&$!#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(printable(text).split()))
    return re.sub(r"([@#])(?=\w)", "\\1\u2060", text)


def code(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{' '.join(printable(text).splitlines())}{padding}{fence}"


def block(text: str, language: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def revision_markdown(revision: Revision) -> str:
    name = _link(code(revision.label), revision.url)
    return (
        f"{name} {escaped(revision.subject)}" if revision.is_commit else f"{wording.kind_of_revision(revision)} {name}"
    )


def _change(record: SearchRecord, change: Change) -> list[str]:
    lines = [f"### {wording.heading(change)}: {escaped(wording.movement(change))}\n"]
    if culprit := change.culprit:
        lines += [
            f"- Culprit: {revision_markdown(culprit)}",
            *([f"- Author: {escaped(culprit.author)}"] if culprit.author else []),
            *([] if culprit.is_environment else [f"- Date: {culprit.date:%Y-%m-%d}"]),
            *([f"- {_link('Pull request', culprit.pull_request_url)}"] if culprit.pull_request_url else []),
            *([f"- Merged by: {revision_markdown(change.merge)}"] if change.merge else []),
            f"- Confidence: {confidence_text(change.confidence)}",
        ]
    elif len(change.suspects) > wording.MOST_SUSPECTS_LISTED:
        first, last = code(change.suspects[0].label), code(change.suspects[-1].label)
        lines.append(f"- Suspects: {wording.noun(record, len(change.suspects))}, from {first} to {last}")
    else:
        lines += [f"- Suspect: {revision_markdown(suspect)}" for suspect in change.suspects]
    if share := wording.share(record, change):
        lines.append(f"- Share: {share}")
    lines += [f"- {escaped(note)}" for note in change.notes]
    if change.explanation:
        lines += ["- Behaviour:", *(f"  - {escaped(text)}" for text in wording.findings(change.explanation))]
    if change.reversal:
        lines.append(f"- Cause: {escaped(wording.undoing(change, change.reversal))}")
        for hunk in change.reversal.hunks:
            diff = "\n".join(wording.hunk_lines(hunk.diff))
            lines += ["", code(f"{hunk.path}:{hunk.line}"), "", block(diff, "diff")]
    return [*lines, ""]


def _link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe=':/%?=&#')})" if url and url.startswith(("https://", "http://")) else label


def _in_cell(markdown: str) -> str:
    return markdown.replace("|", "\\|")


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
