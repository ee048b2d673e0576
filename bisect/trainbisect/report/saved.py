"""What `list` prints. Users script against its JSON: fields may be added, never changed."""

from collections.abc import Sequence

from rich.text import Text

from trainbisect.base.formatting import listed
from trainbisect.base.text import printable
from trainbisect.report.terminal import print_lines
from trainbisect.values.records.comparison import is_regression
from trainbisect.values.records.saved import SavedSearch
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.revision import Revision

_COLUMNS = ("id", "finished", "kind", "revisions", "verdict", "workload")
_LONGEST_WORKLOAD = 60  # a training command can fill a screen; the JSON has it all


def saved_json(searches: Sequence[SavedSearch]) -> list[dict[str, object]]:
    return [_entry(each) for each in searches]


def _entry(saved: SavedSearch) -> dict[str, object]:
    record, (good, bad) = saved.record, _ends(saved)
    return {
        "schema": 1,
        "id": saved.id,
        "kind": _kind(saved),
        "finished": saved.finished.isoformat(),
        "verdict": record.verdict.value,
        "history": record.history,
        "good": good.id,
        "bad": bad.id,
        "workload": record.workload,
        "metrics": _moved(saved),
        "culprits": [each.id for each in _culprits(saved)],
        "command": record.command,
        "folder": saved.folder,
    }


def print_saved(searches: Sequence[SavedSearch]) -> None:
    rows = [_COLUMNS, *(tuple(" ".join(printable(cell).split()) for cell in _row(each)) for each in searches)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    print_lines([Text(lines[0], "dim"), *map(Text, lines[1:])])


def finished_text(saved: SavedSearch) -> str:
    return f"{saved.finished.astimezone():%Y-%m-%d %H:%M}"


def _row(saved: SavedSearch) -> tuple[str, ...]:
    good, bad = _ends(saved)
    verdict, workload = saved.record.verdict.value, saved.record.workload
    if moved := _moved(saved):
        verdict += f": {listed(moved, most=2)}"
    if culprits := _culprits(saved):
        verdict += f" at {listed((each.label for each in culprits), most=2)}"
    if len(workload) > _LONGEST_WORKLOAD:
        workload = f"{workload[: _LONGEST_WORKLOAD - 3]}..."
    return saved.id, finished_text(saved), _kind(saved), f"{good.label}..{bad.label}", verdict, workload


def _kind(saved: SavedSearch) -> str:
    return "find" if isinstance(saved.record, SearchRecord) else "compare"


def _ends(saved: SavedSearch) -> tuple[Revision, Revision]:
    record = saved.record
    return (record.good, record.bad) if isinstance(record, SearchRecord) else (record.base, record.head)


def _moved(saved: SavedSearch) -> list[str]:
    """The metrics that a search found a change in, or that failed a gate."""
    if isinstance(saved.record, SearchRecord):
        return list(dict.fromkeys(change.metric for change in saved.record.changes))
    return [each.metric.name for each in saved.record.comparisons if is_regression(each)]


def _culprits(saved: SavedSearch) -> list[Revision]:
    changes = saved.search.changes if saved.search else ()
    return list({change.culprit.id: change.culprit for change in changes if change.culprit}.values())
