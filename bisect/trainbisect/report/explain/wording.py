"""Phrases that the reports of an explanation share."""

from trainbisect.values.records.explanation import Aspect, Difference, Explanation, Operator

NO_DIFFERENCE = "No difference in behaviour was seen."


def difference_text(difference: Difference) -> str:
    if difference.aspect in (Aspect.NOT_FINITE, Aspect.TIME, Aspect.ACTIVATIONS, Aspect.GRADIENTS) and difference.good:
        return f"{difference.summary} [{difference.good} → {difference.bad}]"
    return difference.summary


def explanation_lines(explanation: Explanation) -> list[str]:
    """An explanation in brief, for the report of a search."""
    found = [difference_text(each) for each in explanation.differences] or [NO_DIFFERENCE]
    return [*found, *(f"Bad input: {text}." for text in explanation.bad_inputs), *explanation.notes]


def operator_cells(operator: Operator) -> tuple[str, str, str]:
    before, after = operator.good_calls, operator.bad_calls
    times = f"{operator.good_seconds * 1000:.1f} → {operator.bad_seconds * 1000:.1f}"
    return operator.name, str(before) if before == after else f"{before} → {after}", times
