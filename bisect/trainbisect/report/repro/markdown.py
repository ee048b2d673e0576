"""REPORT.md: a bug report with the headings that transformers' form has, ready to paste."""

from collections.abc import Sequence

from trainbisect.base.formatting import confidence_text, counted
from trainbisect.report.find import wording as search_wording
from trainbisect.report.find.markdown import cause_lines
from trainbisect.report.markdown import (
    block,
    code,
    escaped,
    revision_markdown,
    shareable,
    shareable_command,
    workload_text,
)
from trainbisect.report.repro.script import shell_words
from trainbisect.report.repro.wording import left_out_lines, title
from trainbisect.report.values import pair_with_unit
from trainbisect.report.wording import NOTABLE_PACKAGES, device_facts, length_facts, machine_summary
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Failure, is_number
from trainbisect.values.records.reproduction import (
    FILES,
    SCRIPT,
    SIDES,
    SOURCES,
    Recipe,
    Reproduction,
    ReproductionStatus,
    SideRecipe,
)
from trainbisect.values.records.search import Change, SearchRecord

_MOST_SCRIPT_LINES = 150  # GitHub limits an issue to 65,536 characters


def report_markdown(
    record: SearchRecord,
    change: Change,
    sides: Sequence[SideRecipe],
    recipe: Recipe | None,
    reproduction: Reproduction,
    script: str | None,
) -> str:
    """`sides` are the parent and the culprit, where they are known. `script` is the text of the recipe's own."""
    group = [change, *(each for each in record.changes if each.culprit == change.culprit and each != change)]
    cause = cause_lines(record, group)
    blocks = [
        f"# {escaped(title(record, change, sides))}",
        "### System Info",
        *_system(record, sides),
        "### Who can help?",
        _who(change),
        "### Information",
        "- [ ] The official example scripts\n- [x] My own scripts",
        "### Reproduction",
        _values(record, group, sides),
        *(_with_script(recipe, reproduction, script) if recipe else _without_script(record, reproduction)),
        "### Expected behavior",
        _expected(record, change),
        *(["### Cause", "\n".join(cause).strip()] if cause else []),
        "### How it was found",
        *_search(record, change),
    ]
    return "\n\n".join(blocks) + "\n"


def _system(record: SearchRecord, sides: Sequence[SideRecipe]) -> list[str]:
    facts = [("platform", f"{record.machine.os}, {record.machine.arch}"), ("machine", machine_summary(record.machine))]
    lines = [f"- {label.capitalize()}: {escaped(text)}" for label, text in (*facts, *device_facts(record.device))]
    if not sides:
        return ["\n".join(lines)]
    good, bad = ({"Python": side.python_version, **dict(map(_name_and_version, side.pins))} for side in sides)
    for name in dict.fromkeys(["Python", *NOTABLE_PACKAGES, "transformers", *good, *bad]):
        if good.get(name) != bad.get(name):
            lines.append(
                f"- {escaped(name)}: {code(good.get(name, 'none'))} (good), {code(bad.get(name, 'none'))} (bad)"
            )
        elif name in good and name in ("Python", "transformers", *NOTABLE_PACKAGES):
            lines.append(f"- {escaped(name)}: {code(good[name])}")
    pins = block("\n".join(sides[-1].pins), "text")
    everything = f"<details><summary>All the packages of the bad side</summary>\n\n{pins}\n\n</details>"
    return ["\n".join(lines), *([everything] if sides[-1].pins else [])]


def _name_and_version(pin: str) -> tuple[str, str]:
    name, _, version = pin.partition(" @ " if " @ " in pin else "==")
    return name, version


def _who(change: Change) -> str:
    if change.culprit and change.culprit.is_commit and change.culprit.author:
        return f"{escaped(change.culprit.author)} wrote the commit."
    return "Whoever knows this part of the project."


def _values(record: SearchRecord, group: Sequence[Change], sides: Sequence[SideRecipe]) -> str:
    units = {each.metric.name: each.metric.unit for each in record.outcomes}
    columns: dict[str, Sequence[str]] = {}
    for change in group:
        texts: Sequence[str] = pair_with_unit(*change.values, units.get(change.metric, ""))
        if search_wording.failing(change):
            texts = [each.text if isinstance(each, Failure) else "it runs to its end" for each in change.values]
        if change.failures:
            texts = [f"{counts} runs fail" for counts in change.failures]
        columns["Result" if search_wording.failing(change) else change.metric] = texts
    revisions = [side.revision for side in sides] if sides else [None, group[0].culprit]
    rows = [["", "Revision", *map(escaped, columns)], ["---"] * (2 + len(columns))]
    for at, revision in enumerate(revisions):
        if revision and revision.is_commit:
            name = revision_markdown(revision, in_full=True)
        else:
            name = escaped(sides[at].label if sides else revision.label if revision else "the one before")
        rows.append([SIDES[at].capitalize(), name, *(escaped(texts[at]) for texts in columns.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _with_script(recipe: Recipe, reproduction: Reproduction, script: str | None) -> list[str]:
    needs = "uv and git" if recipe.repository else "uv"
    blocks = [
        f"In the attached folder, `sh {SCRIPT}` sets up both sides from exact pins, with only {needs}, and runs:",
        block(shell_words(recipe.command), "sh"),
    ]
    if reproduction.status is not ReproductionStatus.WORKS:
        blocks.append(f"**It is not known to work:** {_cause(reproduction)}.")
    if reproduction.printed:
        blocks += ["On the machine above it printed:", block(shareable("\n".join(reproduction.printed)), "text")]
    if recipe.project and not recipe.repository:
        blocks.append(
            f"The commits cannot be fetched without an account, so `{SOURCES}/` has what the runs need of them."
        )
    if recipe.left_out:
        lines = (f"- {code(name)}: {escaped(reason)}" for name, reason in left_out_lines(recipe.left_out))
        blocks += ["The runs also had these, which the folder lacks:", "\n".join(lines)]
    if script and recipe.shown_script and len(script.splitlines()) <= _MOST_SCRIPT_LINES:
        language = "python" if recipe.shown_script.endswith(".py") else "sh"
        text = "\n".join(line if line.startswith("#!") else shareable(line) for line in script.splitlines())
        edited = "" if text.splitlines() == script.splitlines() else ", here without its paths and addresses"
        blocks += [f"{code(f'{FILES}/{recipe.shown_script}')}{edited}:", block(text, language)]
    return blocks


def _without_script(record: SearchRecord, reproduction: Reproduction) -> list[str]:
    return [
        f"The workload is {code(workload_text(record.workload))}. The command at the end of this report runs it.",
        f"There is no script that needs no trainbisect: {_cause(reproduction)}.",
    ]


def _cause(reproduction: Reproduction) -> str:
    """Without the next step, which is for the user and not for their reader."""
    return escaped(reproduction.reason.partition("; ")[0])


def _expected(record: SearchRecord, change: Change) -> str:
    if change.kind is ChangeKind.IMPROVEMENT:
        return "This is an improvement, and is reported only in case it was not intended."
    if search_wording.failing(change) or not is_number(change.before):
        return "The run ends as it does on the good side."
    unit = next((each.metric.unit for each in record.outcomes if each.metric.name == change.metric), "")
    return (
        f"{code(change.metric)} stays at about {escaped(pair_with_unit(*change.values, unit)[0])}, as on the good side."
    )


def _search(record: SearchRecord, change: Change) -> list[str]:
    span = code(f"{record.good.label}..{record.bad.label}")
    text = f"trainbisect searched {span}, and confirmed this change with a confidence of "
    text += f"{confidence_text(change.confidence)}."
    text += "".join(f" {escaped(fact.capitalize())}." for _, fact in length_facts(record.steps))
    if others := {each.culprit for each in record.changes if each.culprit} - {change.culprit}:
        names = ", ".join(sorted(code(each.label) for each in others if each))
        text += f" The range holds {counted(len(others), 'more culprit')}: {names}."
    return [text, block(shareable_command(record.command, record.environments, record.bad), "sh")]
