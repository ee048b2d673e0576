"""How two revisions differ in behaviour, in Markdown."""

from trainbisect.report.explain.wording import explanation_lines, operator_cells
from trainbisect.report.markdown import code, escaped
from trainbisect.values.records.explanation import Explanation


def explanation_markdown(explanation: Explanation) -> str:
    lines = [
        f"### From {code(explanation.good.label)} to {code(explanation.bad.label)}\n",
        *(f"- {escaped(text)}" for text in explanation_lines(explanation)),
    ]
    if explanation.operators:
        lines += ["", "| Operator | Calls | Host ms, one run |", "|---|--:|--:|"]
        lines += [f"| {' | '.join(map(escaped, operator_cells(each)))} |" for each in explanation.operators]
    lines += ["", f"Watched {escaped(explanation.watched)}, under {code(explanation.workload)}."]
    return "\n".join(lines) + "\n"
