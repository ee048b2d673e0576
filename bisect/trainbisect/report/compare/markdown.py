"""The report of a comparison in Markdown, for a pull-request comment or a job summary."""

from collections.abc import Iterable
from dataclasses import replace

from trainbisect.report.compare.wording import columns, facts, headline, row
from trainbisect.report.find.markdown import search_markdown
from trainbisect.report.markdown import block, escaped, revision_markdown, shareable_command, workload_text
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, is_regression


def comparison_markdown(record: ComparisonRecord) -> str:
    record = replace(record, workload=workload_text(record.workload))
    lines = [
        f"### {escaped(headline(record))}\n",
        _line(column.capitalize() for column in columns(record.confidence)),
        "|---|--:|--:|--:|---|---|---|",
        *map(_row, record.comparisons),
        "",
        f"- Base: {revision_markdown(record.base)}",
        f"- Head: {revision_markdown(record.head)}",
        *(f"- {label.capitalize()}: {escaped(text)}" for label, text in facts(record) if label != "log"),
        "\nRepeat it:\n",
        block(shareable_command(record.command, record.environments, record.head), "sh"),
    ]
    return "\n".join(lines) + "\n" + (f"\n{search_markdown(record.search)}" if record.search else "")


def _row(comparison: Comparison) -> str:
    *cells, verdict = map(escaped, row(comparison))
    return _line([*cells, f"**{verdict}**" if is_regression(comparison) else verdict])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
