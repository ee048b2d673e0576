"""How two revisions differ in behaviour, for a terminal."""

from rich.text import Text

from trainbisect.base.text import printable
from trainbisect.report.explain.wording import NO_DIFFERENCE, difference_text, operator_cells
from trainbisect.report.terminal import labelled, print_lines
from trainbisect.values.records.explanation import Explanation


def print_explanation(explanation: Explanation) -> None:
    lines = [Text(f"From {explanation.good.label} to {explanation.bad.label}:", "bold")]
    lines += [Text(f"  {printable(difference_text(each))}") for each in explanation.differences]
    lines += [] if explanation.differences else [Text(f"  {NO_DIFFERENCE}", "green")]
    lines += [Text(f"  Bad input: {printable(text)}.", "yellow") for text in explanation.bad_inputs]
    if explanation.operators:
        rows = [("operator", "calls", "host ms, one run"), *map(operator_cells, explanation.operators)]
        width = max(len(row[0]) for row in rows)
        table = [printable(f"  {name:<{width}}  {calls:>13}  {time:>17}") for name, calls, time in rows]
        lines += [Text(), Text(table[0], "dim"), *map(Text, table[1:])]
    facts = [("workload", explanation.workload), ("watched", explanation.watched)]
    facts += [("note", note) for note in explanation.notes]
    print_lines([*lines, Text(), *(labelled(*each) for each in facts)])
