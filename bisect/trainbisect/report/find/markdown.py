"""The report of a search in Markdown, ready to paste into a bug report."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.formatting import confidence_text
from trainbisect.report.find import wording
from trainbisect.report.markdown import (
    block,
    code,
    escaped,
    history_text,
    link,
    revision_markdown,
    shareable,
    shareable_command,
    workload_text,
)
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import Change, SearchRecord


def search_markdown(record: SearchRecord) -> str:
    regressions_first = sorted(record.changes, key=lambda change: change.kind is not ChangeKind.REGRESSION)
    lines = [line for group in wording.by_culprit(regressions_first) for line in _finding(record, group)]
    lines += [f"{escaped(text)}\n" for text in map(wording.conclusion, record.outcomes) if text]
    span = f"{code(f'{record.good.label}..{record.bad.label}')} of {code(history_text(record.history, record.bad))}"
    lines += [
        "| | |",
        "|---|---|",
        f"| Range | {_in_cell(span)}, {wording.noun(record, record.length)} |",
        f"| Workload | {_in_cell(code(workload_text(record.workload)))} |",
        *(f"| {label.capitalize()} | {escaped(text)} |" for label, text in wording.facts(_without_logs(record))),
        "",
        "Repeat it:\n",
        block(shareable_command(record.command, record.environments, record.bad), "sh"),
    ]
    if record.next_command:
        onward = shareable_command(record.next_command, record.environments, record.bad)
        lines += ["\nGo on into the commits:\n", block(onward, "sh")]
    return "\n".join([*lines, *_packages(record)]) + "\n"


def _without_logs(record: SearchRecord) -> SearchRecord:
    runs = (replace(run, failure=run.failure and replace(run.failure, log=None)) for run in record.measurements)
    return replace(record, measurements=tuple(runs))


def _packages(record: SearchRecord) -> list[str]:
    """List every package, so that a reader without the user's interpreter can make one like it."""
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


def _finding(record: SearchRecord, group: Sequence[Change]) -> list[str]:
    change, *others = group
    lines = [f"### {wording.heading(change)}: {escaped(wording.movement(record, change))}\n"]
    lines += [f"- Also: {escaped(wording.movement(record, each))}, {each.kind.value}" for each in others]
    if culprit := change.culprit:
        lines += [
            f"- Culprit: {revision_markdown(culprit)}",
            *([f"- Author: {escaped(culprit.author)}"] if culprit.author else []),
            *([] if culprit.is_environment else [f"- Date: {culprit.date:%Y-%m-%d}"]),
            *([f"- {link('Pull request', culprit.pull_request_url)}"] if culprit.pull_request_url else []),
            *([f"- Merged by: {revision_markdown(change.merge)}"] if change.merge else []),
            f"- Confidence: {confidence_text(min(each.confidence for each in group))}",
        ]
    elif len(change.suspects) > wording.MOST_SUSPECTS_LISTED:
        first, last = code(change.suspects[0].label), code(change.suspects[-1].label)
        lines.append(f"- Suspects: {wording.noun(record, len(change.suspects))}, from {first} to {last}")
    else:
        lines += [f"- Suspect: {revision_markdown(suspect)}" for suspect in change.suspects]
    if change.likeliest:
        lines.append(f"- Likeliest: {revision_markdown(change.likeliest)} ({wording.LIKELIEST})")
    lines += [f"- {label.capitalize()}: {escaped(text)}" for label, text in wording.details(record, group)]
    return [*lines, *cause_lines(record, group), ""]


def cause_lines(record: SearchRecord, group: Sequence[Change]) -> list[str]:
    """What is known of why one culprit made these changes, as items of a list."""
    lines = [f"- {escaped(note)}" for note in wording.notes(group)]
    if why := wording.why(group):
        lines += ["- Why:", *(f"  - {escaped(text)}" for text in why)]
    for label, texts, hunks in wording.causes(record, group):
        lines += [f"- {label.capitalize()}: {escaped(text)}" for text in texts]
        for hunk in hunks:
            lines += ["", code(f"{hunk.path}:{hunk.line}"), "", block("\n".join(wording.hunk_lines(hunk.diff)), "diff")]
    if output := wording.output(group[0]):
        lines += ["\nThe failed run's output ends with:\n", block(shareable("\n".join(output)), "text")]
    return lines


def _in_cell(markdown: str) -> str:
    return markdown.replace("|", "\\|")
