"""The report of a comparison, for a terminal."""

from collections.abc import Sequence

from rich.text import Text

from trainbisect.base.text import printable
from trainbisect.report.compare.wording import columns, facts, headline, row
from trainbisect.report.find.terminal import print_search
from trainbisect.report.terminal import command_lines, labelled, print_lines
from trainbisect.report.wording import revision_name
from trainbisect.values.change import Outcome
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, GateVerdict, is_open, is_regression

_COLOURS = {GateVerdict.NO_REGRESSION: "green", GateVerdict.REGRESSION: "red", GateVerdict.INCONCLUSIVE: "yellow"}
_NUMBERS = range(1, 4)  # the columns that are aligned on the right


def print_comparison(record: ComparisonRecord) -> None:
    rows = [("base", revision_name(record.base)), ("head", revision_name(record.head)), *facts(record)]
    title = Text(printable(headline(record)), f"bold {_COLOURS[record.verdict]}")
    lines = [title, *_table(record.comparisons, record.confidence), Text(), *(labelled(*each) for each in rows)]
    print_lines([*lines, Text(), *command_lines("Repeat it:", record.command)])
    if record.search:
        print_search(record.search)


def print_table(title: str, comparisons: Sequence[Comparison], confidence: float) -> None:
    print_lines([Text(printable(title), "bold"), *_table(comparisons, confidence)])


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
    if is_open(comparison) or comparison.outcome is Outcome.ACCEPTED:
        return "yellow"
    if comparison.metric.tolerance is None:
        return "dim"
    return "" if comparison.outcome is Outcome.SAME else "green"
