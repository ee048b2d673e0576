"""Phrases that the reports of an explanation share."""

from collections.abc import Iterator
from dataclasses import replace

from trainbisect.base.formatting import number_text, percent, quantities_text
from trainbisect.report.values import pair_with_unit
from trainbisect.values.counts import COUNTS
from trainbisect.values.records.explanation import Aspect, Difference, Explanation, Operator
from trainbisect.values.records.profile import Allocation, CodePlace, CountedLine, Hotspot

NO_DIFFERENCE = "No difference was seen."
_MOST_IN_BRIEF = 3

_Place = Hotspot | Allocation | CountedLine


def difference_text(difference: Difference) -> str:
    if difference.aspect in (Aspect.NOT_FINITE, Aspect.TIME, Aspect.ACTIVATIONS, Aspect.GRADIENTS) and difference.good:
        return f"{difference.summary} [{difference.good} → {difference.bad}]"
    return difference.summary


def explanation_lines(explanation: Explanation) -> list[str]:
    """An explanation in brief, for the report of a search."""
    first = replace(
        explanation,
        hotspots=explanation.hotspots[:_MOST_IN_BRIEF],
        allocations=explanation.allocations[:_MOST_IN_BRIEF],
        counts=explanation.counts[:_MOST_IN_BRIEF],
    )
    found = [f"{headline(each)}: {'; '.join(details(each))}." for each in places(first)]
    return [*found, *difference_lines(explanation, if_empty="No cause was seen."), *explanation.notes]


def difference_lines(explanation: Explanation, if_empty: str = NO_DIFFERENCE) -> list[str]:
    found = [difference_text(each) for each in explanation.differences]
    if explanation.is_empty:
        unseen = f" Not watched: {'; '.join(explanation.not_watched)}." * bool(explanation.not_watched)
        found.append(if_empty + unseen)
    found += ["It was interrupted before time and memory were compared."] * explanation.interrupted
    return [*found, *(f"Bad input: {text}." for text in explanation.bad_inputs)]


def places(explanation: Explanation) -> list[_Place]:
    return [*explanation.hotspots, *explanation.allocations, *explanation.counts]


def headline(place: _Place) -> str:
    function = "top-level code" if place.function == "<module>" else place.function
    where = f"{function} ({place.path}:{place.line})" if place.function else place.operator
    if isinstance(place, CountedLine):
        return f"{place.metric} {'rose' if place.bad > place.good else 'fell'}" + (f" in {where}" if where else "")
    if isinstance(place, Hotspot):
        return f"{'Slower' if place.bad_ms > place.good_ms else 'Faster'} in {where}"
    memory = "GPU memory" if place.device == "gpu" else "memory"
    return f"{'More' if place.bad_bytes > place.good_bytes else 'Less'} {memory} in {where}"


def details(place: _Place) -> Iterator[str]:
    share = f"{percent(place.share)} of the change"
    if isinstance(place, CountedLine):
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
        yield f"{edited} was edited at {place.hunk.path}:{place.hunk.line}"


def operator_cells(operator: Operator) -> tuple[str, str, str]:
    before, after = operator.good_calls, operator.bad_calls
    times = f"{operator.good_seconds * 1000:.1f} → {operator.bad_seconds * 1000:.1f}"
    return operator.name, str(before) if before == after else f"{before} → {after}", times
