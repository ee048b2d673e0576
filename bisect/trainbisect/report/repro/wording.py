"""Phrases that the files of a reproduction and its report for a terminal share."""

from collections.abc import Sequence

from trainbisect.report.find import wording as search_wording
from trainbisect.report.markdown import history_text, shareable
from trainbisect.values.records.reproduction import LeftOut, SideRecipe
from trainbisect.values.records.search import Change, SearchRecord

MOST_LISTED = 20  # a data set may be thousands of files; the JSON has them all


def title(record: SearchRecord, change: Change, sides: Sequence[SideRecipe]) -> str:
    culprit = change.culprit or record.bad
    name = sides[-1].label if sides else culprit.label
    if culprit.is_commit:
        project = history_text(record.history, culprit).rstrip("/").rpartition("/")[2].removesuffix(".git")
        name = f"{project} {name}".lstrip(". ")
    where = f"with the move to {name}" if culprit.is_environment else f"in {name}"
    return shareable(f"{search_wording.heading(change)} {where}: {search_wording.movement(record, change)}")


def left_out_lines(left_out: Sequence[LeftOut]) -> list[tuple[str, str]]:
    more = [(f"{len(left_out) - MOST_LISTED:,} more", "likewise")] if len(left_out) > MOST_LISTED else []
    return [*((each.name, each.reason) for each in left_out[:MOST_LISTED]), *more]
