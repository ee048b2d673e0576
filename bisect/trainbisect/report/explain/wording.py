"""Phrases that the reports of an explanation share."""

from collections.abc import Iterator
from dataclasses import replace

from trainbisect.base.formatting import number_text, percent, quantities_text
from trainbisect.report.values import pair_with_unit
from trainbisect.values.counts import COUNTS
from trainbisect.values.records.explanation import Aspect, Difference, Explanation, Operator
from trainbisect.values.records.profile import Allocation, CodePlace, CountedLine, Hotspot, Incident, IncidentKind

NO_DIFFERENCE = "No difference was seen."
_MOST_IN_BRIEF = 3

_INCIDENTS = {
    IncidentKind.ERROR: "error",
    IncidentKind.NOT_FINITE: "non-finite value",
    IncidentKind.GRAPH_BREAK: "graph break",
    IncidentKind.RECOMPILATION: "recompilation",
    IncidentKind.WARNING: "warning",
}

_Place = Hotspot | Allocation | CountedLine | Incident


def difference_text(difference: Difference) -> str:
    if difference.aspect in (Aspect.NOT_FINITE, Aspect.TIME, Aspect.ACTIVATIONS, Aspect.GRADIENTS) and difference.good:
        return f"{difference.summary} [{difference.good} → {difference.bad}]"
    return difference.summary


def explanation_lines(explanation: Explanation) -> list[str]:
    """An explanation in brief, for the report of a search."""
    nothing = _nothing_seen(explanation, "No cause was seen.")
    return [*findings(explanation), *nothing, *_remarks(explanation), *explanation.notes]


def findings(explanation: Explanation) -> list[str]:
    """In brief. An error that has its line is not told a second time."""
    first = replace(
        explanation,
        hotspots=explanation.hotspots[:_MOST_IN_BRIEF],
        allocations=explanation.allocations[:_MOST_IN_BRIEF],
        counts=explanation.counts[:_MOST_IN_BRIEF],
    )
    has_a_line = any(each.kind is IncidentKind.ERROR for each in explanation.incidents)
    differences = (each for each in explanation.differences if not (has_a_line and each.aspect is Aspect.ERROR))
    return [*map(_in_brief, places(first)), *map(difference_text, differences)]


def _in_brief(place: _Place) -> str:
    code = f", at “{place.code}”" if isinstance(place, Incident) and place.code else ""
    return f"{headline(place)}{code}: {'; '.join(details(place))}."


def difference_lines(explanation: Explanation) -> list[str]:
    found = map(difference_text, explanation.differences)
    return [*found, *_nothing_seen(explanation, NO_DIFFERENCE), *_remarks(explanation)]


def _nothing_seen(explanation: Explanation, sentence: str) -> list[str]:
    unseen = f" Not watched: {'; '.join(explanation.not_watched)}." if explanation.not_watched else ""
    return [sentence + unseen] if explanation.is_empty else []


def _remarks(explanation: Explanation) -> Iterator[str]:
    if explanation.interrupted:
        yield "It was interrupted before time and memory were compared."
    yield from (f"Bad input: {text}." for text in explanation.bad_inputs)


def places(explanation: Explanation) -> list[_Place]:
    """A warning comes last, since nothing shows that it bears on the change."""
    found: list[_Place] = [*explanation.incidents, *explanation.hotspots, *explanation.allocations, *explanation.counts]
    return sorted(found, key=lambda each: isinstance(each, Incident) and each.kind is IncidentKind.WARNING)


def headline(place: _Place) -> str:
    function = "top-level code" if place.function == "<module>" else place.function
    where = f"{function} ({place.path}:{place.line})" if place.function else place.operator
    if isinstance(place, Incident):
        what = _INCIDENTS[place.kind]
        return (f"A new {what}" if place.is_new else f"One {what} fewer") + (f" in {where}" if where else "")
    if isinstance(place, CountedLine):
        return f"{place.metric} {'rose' if place.bad > place.good else 'fell'}" + (f" in {where}" if where else "")
    if isinstance(place, Hotspot):
        return f"{'Slower' if place.bad_ms > place.good_ms else 'Faster'} in {where}"
    memory = "GPU memory" if place.device == "gpu" else "memory"
    return f"{'More' if place.bad_bytes > place.good_bytes else 'Less'} {memory} in {where}"


def details(place: _Place) -> Iterator[str]:
    share = f"{percent(place.share)} of the change"
    if isinstance(place, Incident):
        yield place.text.rstrip(".")
    elif isinstance(place, CountedLine):
        values = " → ".join(pair_with_unit(place.good, place.bad, COUNTS[place.metric].unit))
        yield f"{values} in all" + (f", and this function made {share}" if place.function else "")
    elif isinstance(place, Allocation):
        yield f"{' → '.join(quantities_text('bytes', place.good_bytes, place.bad_bytes))} at the peak, {share}"
    else:
        yield f"{milliseconds(place.good_ms, place.bad_ms)} in a {place.per}, {share}"
        parts = [place.operator, place.kernel and f"kernel {place.kernel}", place.module and f"module {place.module}"]
        if named := [*["the backward pass"] * place.backward, *filter(None, parts)]:
            yield f"in {', '.join(named)}"
        if place.good_waits != place.bad_waits:
            yield f"{number_text(place.good_waits)} → {number_text(place.bad_waits)} waits for the GPU"
    yield from _edit(place)


def milliseconds(good: float, bad: float) -> str:
    return " → ".join(quantities_text("seconds", good / 1000, bad / 1000))


def facts(explanation: Explanation) -> list[tuple[str, str]]:
    unseen = [] if explanation.is_empty else explanation.not_watched  # or else it has been said
    lines = [("workload", explanation.workload), ("watched", explanation.watched), ("not watched", "; ".join(unseen))]
    return [(label, text) for label, text in (*lines, *(("note", note) for note in explanation.notes)) if text]


def _edit(place: CodePlace) -> Iterator[str]:
    if place.hunk:
        edited = "it" if place.hunk_function == place.function else f"its caller {place.hunk_function}"
        is_new = place.hunk.diff.startswith("new file")
        yield f"{edited} is in a new file" if is_new else f"{edited} was edited at {place.hunk.path}:{place.hunk.line}"


def operator_cells(operator: Operator) -> tuple[str, str, str]:
    before, after = operator.good_calls, operator.bad_calls
    times = f"{operator.good_seconds * 1000:.1f} → {operator.bad_seconds * 1000:.1f}"
    return operator.name, str(before) if before == after else f"{before} → {after}", times
