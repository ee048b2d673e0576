"""How two revisions differ, for a terminal."""

from rich.text import Text

from trainbisect.base.text import printable
from trainbisect.report.explain import wording
from trainbisect.report.terminal import labelled, print_lines
from trainbisect.values.records.explanation import Explanation


def print_explanation(explanation: Explanation) -> None:
    lines = [Text(f"From {explanation.good.label} to {explanation.bad.label}:", "bold")]
    lines += [Text(f"  {printable(text)}") for text in wording.difference_lines(explanation)]
    for place in wording.places(explanation):
        lines += [Text(), Text(f"  {printable(wording.headline(place))}", "bold")]
        lines += [Text(f"    {printable(place.code)}", "cyan")] if place.code else []
        lines += [Text(f"    {printable(text)}") for text in wording.details(place)]
    if any(each.good_calls != each.bad_calls for each in explanation.operators):
        rows = [("operator", "calls", "host ms, one run"), *map(wording.operator_cells, explanation.operators)]
        width = max(len(row[0]) for row in rows)
        table = [printable(f"  {name:<{width}}  {calls:>13}  {time:>17}") for name, calls, time in rows]
        lines += [Text(), Text(table[0], "dim"), *map(Text, table[1:])]
    print_lines([*lines, Text(), *(labelled(*each) for each in wording.facts(explanation))])
