"""After the search: writes the script, tries it, and puts it with the report into the user's folder."""

import shutil
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import reason_of
from trainbisect.base.removal import remove
from trainbisect.base.text import read_text
from trainbisect.commands.next_search import most_important
from trainbisect.commands.repro.check import run_script
from trainbisect.commands.repro.draft import CONTENTS, Draft, draft_folder, load_draft
from trainbisect.commands.repro.folder import replace_contents
from trainbisect.commands.repro.judging import shows_the_change
from trainbisect.config.installed import PROBE
from trainbisect.report.repro.markdown import report_markdown
from trainbisect.report.repro.script import script_text
from trainbisect.values.budget import Budget
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.redacted import redacted
from trainbisect.values.records.reproduction import FILES, REPORT, SCRIPT, Recipe, Reproduction, ReproductionStatus
from trainbisect.values.records.search import Change, SearchRecord


def finish_reproduction(
    record: SearchRecord, drafts: Path, folder: Path, options: Options, budget: Budget, observer: Observer
) -> Reproduction:
    """Never raises but for an interrupt: whatever goes wrong here must not cost the verdict."""
    nothing = Reproduction(str(folder), ReproductionStatus.NOT_WRITTEN)
    try:
        record = redacted(record)
        folders = {each.culprit: draft_folder(drafts, each.culprit) for each in record.changes if each.culprit}
        drafted = {culprit: draft for culprit, path in folders.items() if (draft := load_draft(path))}
        change = most_important(each for each in record.changes if each.culprit in drafted)
        if change is None or change.culprit is None:
            why = "its files could not be gathered" if folders else "there is no culprit"
            why = "the search was interrupted" if budget.interrupted else why
            return replace(nothing, reason=why)
        draft, contents = drafted[change.culprit], folders[change.culprit] / CONTENTS
        if (recipe := draft.recipe) is None:
            remove(contents)
            contents.mkdir()
            result, shown = replace(nothing, status=ReproductionStatus.REPORT_ONLY, reason=draft.why_no_script), None
        else:
            _write_script(contents, record, change, recipe)
            result = replace(nothing, status=ReproductionStatus.UNCONFIRMED, left_out=recipe.left_out)
            result = replace(result, reason="it was not tried, since the search was interrupted")
            if not budget.interrupted:
                observer.say(f"running {SCRIPT} once, to see that it works")
                with budget.until_interrupted():
                    result = _checked(result, contents, draft, recipe, options, (record, change))
            shown = read_text(contents / FILES / recipe.shown_script) if recipe.shown_script else None
        report = report_markdown(record, change, draft.sides, recipe, redacted(result), shown)
        (contents / REPORT).write_text(report, encoding="utf-8", errors="replace")
        replace_contents(folder, contents)
    except Exception as error:
        return replace(nothing, reason=reason_of(error))
    return result


def _write_script(contents: Path, record: SearchRecord, change: Change, recipe: Recipe) -> None:
    (contents / SCRIPT).write_text(script_text(record, change, recipe), encoding="utf-8", errors="surrogateescape")
    (contents / SCRIPT).chmod(0o755)
    for name, side in recipe.sides.items():
        (contents / f"{name}.txt").write_text("".join(f"{pin}\n" for pin in side.pins))
    for helper in ("measure.py", *(["watch_steps.py"] if recipe.watches_steps else [])):
        shutil.copyfile(PROBE / "repro" / helper, contents / helper)


def _checked(
    result: Reproduction,
    contents: Path,
    draft: Draft,
    recipe: Recipe,
    options: Options,
    found: tuple[SearchRecord, Change],
) -> Reproduction:
    record, change = found
    try:
        outcome = run_script(contents, draft, recipe, options)
    except Exception as error:
        return replace(result, reason=reason_of(error))
    unit = next((each.metric.unit for each in record.outcomes if each.metric.name == recipe.metric), "")
    result = replace(result, printed=outcome.printed, log=outcome.log)
    if outcome.fault or not shows_the_change(outcome.printed, change, unit):
        return replace(result, reason=outcome.fault or "its results did not show the change")
    return replace(result, status=ReproductionStatus.WORKS, reason="")
