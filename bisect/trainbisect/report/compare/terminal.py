"""The report of a comparison, for a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from trainbisect.base.text import printable
from trainbisect.report.compare.wording import columns, facts, headline, row
from trainbisect.values.change import Outcome
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, GateVerdict, is_open, is_regression
from trainbisect.values.revision import Revision

_COLOURS = {GateVerdict.NO_REGRESSION: "green", GateVerdict.REGRESSION: "red", GateVerdict.INCONCLUSIVE: "yellow"}
_NUMBERS = range(1, 4)  # the columns that are aligned on the right


def print_comparison(record: ComparisonRecord) -> None:
    labelled = [("base", _named(record.base)), ("head", _named(record.head)), *facts(record)]
    _print(
        Text(printable(headline(record)), f"bold {_COLOURS[record.verdict]}"),
        *_table(record.comparisons, record.confidence),
        Text(),
        *(Text.assemble((f"  {label:<12} ", "dim"), printable(text)) for label, text in labelled),
        Text(),
        Text("Repeat it:"),
        Text(f"  {printable(record.command)}", "cyan"),
    )


def print_table(title: str, comparisons: Sequence[Comparison], confidence: float) -> None:
    _print(Text(printable(title), "bold"), *_table(comparisons, confidence))


def _table(comparisons: Sequence[Comparison], confidence: float) -> list[Text]:
    """Plain columns, since a table that fits itself to a CI log's 80 columns cuts names short."""
    rows = [columns(confidence), *(tuple(map(printable, row(each))) for each in comparisons)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for cells, style in zip(rows, ["dim", *map(_style, comparisons)], strict=True):
        padded = (cell.rjust(widths[n]) if n in _NUMBERS else cell.ljust(widths[n]) for n, cell in enumerate(cells))
        lines.append(Text(f"  {'  '.join(padded)}".rstrip(), style))
    return lines


def _style(comparison: Comparison) -> str:
    if is_regression(comparison):
        return "red"
    if is_open(comparison):
        return "yellow"
    if comparison.metric.tolerance is None:
        return "dim"
    return "" if comparison.outcome is Outcome.SAME else "green"


def _named(revision: Revision) -> str:
    return f"{revision.label}  {revision.subject}" if revision.is_commit else f"release {revision.label}"


def _print(*lines: Text) -> None:
    Console(highlight=False, soft_wrap=True).print(Text("\n").join([Text(), *lines]))
