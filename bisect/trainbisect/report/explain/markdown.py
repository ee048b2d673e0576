"""How two revisions differ, in Markdown."""

from trainbisect.report.explain import wording
from trainbisect.report.markdown import code, escaped, shareable, workload_text
from trainbisect.values.records.explanation import Explanation


def explanation_markdown(explanation: Explanation) -> str:
    good, bad = (code(shareable(each.label)) for each in (explanation.good, explanation.bad))  # a trace's is its file
    lines = [f"### From {good} to {bad}\n"]
    lines += [f"- {escaped(text)}" for text in wording.difference_lines(explanation)]
    for place in wording.places(explanation):
        lines += [
            f"- {escaped(wording.headline(place))}",
            *([f"  - {code(shareable(place.code))}"] if place.code else []),
        ]
        lines += [f"  - {escaped(text)}" for text in wording.details(place)]
    if explanation.operators:
        lines += ["", "| Operator | Calls | Host ms, one run |", "|---|--:|--:|"]
        lines += [f"| {' | '.join(map(escaped, wording.operator_cells(each)))} |" for each in explanation.operators]
    for label, text in wording.facts(explanation):
        lines += ["", f"{label.capitalize()}: {code(workload_text(text)) if label == 'workload' else escaped(text)}"]
    return "\n".join(lines) + "\n"
