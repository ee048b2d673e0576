"""How two revisions differ, in Markdown."""

from trainbisect.report.explain import wording
from trainbisect.report.markdown import code, escaped
from trainbisect.values.records.explanation import Explanation


def explanation_markdown(explanation: Explanation) -> str:
    lines = [f"### From {code(explanation.good.label)} to {code(explanation.bad.label)}\n"]
    lines += [f"- {escaped(text)}" for text in wording.difference_lines(explanation)]
    for place in wording.places(explanation):
        lines += [f"- {escaped(wording.headline(place))}", *([f"  - {code(place.code)}"] if place.code else [])]
        lines += [f"  - {escaped(text)}" for text in wording.details(place)]
    if explanation.operators:
        lines += ["", "| Operator | Calls | Host ms, one run |", "|---|--:|--:|"]
        lines += [f"| {' | '.join(map(escaped, wording.operator_cells(each)))} |" for each in explanation.operators]
    for label, text in wording.facts(explanation):
        lines += ["", f"{label.capitalize()}: {code(text) if label == 'workload' else escaped(text)}"]
    return "\n".join(lines) + "\n"
