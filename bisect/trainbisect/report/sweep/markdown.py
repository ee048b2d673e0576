"""The report of a sweep in Markdown, for an issue, a chat or a job summary."""

from collections import defaultdict
from collections.abc import Sequence

from trainbisect.base.formatting import counted, duration_text
from trainbisect.report.find.wording import heading, movement
from trainbisect.report.markdown import block, code, escaped, link, revision_markdown, shareable, shareable_command
from trainbisect.report.sweep import wording
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.records.sweep import StoredStep, SweepRecord

Finding = tuple[SearchRecord, Change]
# A long backlog must not push the culprits out of a comment, which GitHub limits to 65,536 characters.
_MOST_LISTED = 20


def sweep_markdown(record: SweepRecord) -> str:
    commits = counted(len({task.revision.id for task in record.tasks}), record.tasks[0].revision.noun)
    unsettled = [
        f"- {escaped(search.workload)}, {code(wording.span(search))}: {escaped(text)}"
        for search in record.searches
        for text in wording.conclusions(search)
    ]
    unsearched = [f"{_step(left.step)}: {escaped(wording.why_unsearched(left))}" for left in record.unsearched]
    blocks = [
        f"### {escaped(wording.headline(record)) if record.find else f'Results for {commits}'}",
        *(f"> {escaped(note)}" for note in wording.notes(record)),
        *map(_culprit, _by_culprit(record.searches)),
        *_section("No culprit", unsettled),
        *_section("Not searched", unsearched),
        *_section("Still open", list(map(_step, record.still_open))),
        f"#### Measured\n\n{commits} on {code(record.machine)}, in {duration_text(record.seconds)}.",
        "\n".join(_measured(record)),
    ]
    if record.searches:
        lines = (shareable_command(each.command, each.environments, each.bad) for each in record.searches)
        commands = block("\n".join(lines), "sh")
        blocks.append(f"<details><summary>Repeat the searches</summary>\n\n{commands}\n\n</details>")
    return "\n\n".join(blocks) + "\n"


def _by_culprit(searches: Sequence[SearchRecord]) -> list[list[Finding]]:
    """One commit often moves several metrics and configurations. Those that made a regression come first."""
    findings = [(search, change) for search in searches for change in search.changes if change.suspects]
    groups = defaultdict(list)
    for search, change in sorted(findings, key=lambda each: each[1].kind is not ChangeKind.REGRESSION):
        groups[change.culprit, None if change.culprit else change.suspects].append((search, change))
    return list(groups.values())


def _culprit(findings: Sequence[Finding]) -> str:
    first = findings[0][1]
    if culprit := first.culprit:
        title = revision_markdown(culprit)
        about = [escaped(culprit.author), f"{culprit.date:%Y-%m-%d}"]
        about += [link("pull request", culprit.pull_request_url)] if culprit.pull_request_url else []
        about += [f"merged by {revision_markdown(first.merge)}"] if first.merge else []
    else:
        title = counted(len(first.suspects), "suspect")
        about = [f"From {revision_markdown(first.suspects[0])} to {revision_markdown(first.suspects[-1])}"]
    moves = (
        f"- {escaped(search.workload)}: {escaped(movement(search, change))}"
        + ("" if change.kind is first.kind else f", {change.kind.value}")
        for search, change in findings
    )
    return f"#### {heading(first)}: {title}\n\n{' · '.join(filter(None, about))}\n\n" + "\n".join(dict.fromkeys(moves))


def _step(step: StoredStep) -> str:
    place = f"since {revision_markdown(step.culprit)}" if step.culprit else f"in {code(wording.span(step))}"
    return f"- {escaped(str(step.configuration))}: {escaped(wording.step_movement(step))}, {place}"


def _section(title: str, items: Sequence[str]) -> list[str]:
    items = list(dict.fromkeys(items))  # a crash reads the same for every metric
    more = [f"- and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
    return [f"#### {title}", "\n".join([*items[:_MOST_LISTED], *more])] if items else []


def _measured(record: SweepRecord) -> list[str]:
    lines = []
    for summary, faults in wording.measured(record):
        lines += [f"- {escaped(summary)}", *(f"  - {escaped(fault)}" for fault in faults[:_MOST_LISTED])]
    return [*lines, *(f"- set aside {code(shareable(file.path))}: {escaped(file.reason)}" for file in record.set_aside)]
