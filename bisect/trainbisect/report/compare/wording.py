"""Phrases and table rows that the reports of a comparison share."""

from collections.abc import Sequence

from trainbisect.base.formatting import counted, duration_text, listed, percent, precise_change
from trainbisect.report.values import pair_with_unit
from trainbisect.report.wording import (
    device_facts,
    direction_text,
    environment_summary,
    last_output,
    length_facts,
    machine_summary,
)
from trainbisect.values.budget import INTERRUPTED
from trainbisect.values.change import Outcome
from trainbisect.values.counts import COUNTS
from trainbisect.values.measurement import ALWAYS_MEASURED
from trainbisect.values.metric import Failure, FailureKind, is_speed
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, GateVerdict, is_open, is_regression


def columns(confidence: float) -> tuple[str, ...]:
    return ("metric", "base", "head", "change", f"{confidence * 100:g}% interval", "tolerance", "verdict")


def row(comparison: Comparison) -> tuple[str, ...]:
    tolerance = comparison.metric.tolerance
    return (
        comparison.metric.name,
        *_values(comparison),
        "" if comparison.change is None else precise_change(comparison.change),
        _interval(comparison),
        "not judged" if tolerance is None else percent(tolerance),
        verdict(comparison),
    )


def verdict(comparison: Comparison) -> str:
    metric, outcome = comparison.metric, comparison.outcome
    if metric.tolerance is None and outcome not in (Outcome.BROKEN, Outcome.FIXED, Outcome.ACCEPTED):
        return ""
    if outcome is Outcome.SAME:
        within = f"within {percent(comparison.ruled_out) if comparison.ruled_out else 'tolerance'}"
        if comparison.is_proved_worse:
            return f"{_worse(comparison)}, {within}"
        return within if comparison.change else "same"
    if is_speed(metric.name, metric.unit) and outcome in (Outcome.WORSE, Outcome.BETTER):
        return "slower" if outcome is Outcome.WORSE else "faster"
    return str(outcome.value)


def _worse(comparison: Comparison) -> str:
    return "slower" if is_speed(comparison.metric.name, comparison.metric.unit) else "worse"


def headline(record: ComparisonRecord) -> str:
    if record.verdict is GateVerdict.NO_REGRESSION:
        return "No regression" + _caveat(record)
    unread = _unread(record) and f"; {_unread(record)}"
    if record.verdict is GateVerdict.INCONCLUSIVE:
        names = ", ".join(each.metric.name for each in record.comparisons if is_open(each))
        why = INTERRUPTED if record.interrupted else "the change was not really tried"
        return (f"Inconclusive for {names}" if names and not record.untried else f"Inconclusive: {why}") + unread
    regressed = [each for each in record.comparisons if is_regression(each)]
    if failure := _head_failure(regressed):
        return f"Regression: the head is broken ({failure.text})"
    return "Regression: " + ", ".join(f"{each.metric.name} is {verdict(each)}" for each in regressed) + unread


def _unread(record: ComparisonRecord) -> str:
    if record.passed_over is None:
        return ""
    return f"none of the script's printed numbers was {'judged' if record.passed_over else 'read'}"


def _caveat(record: ComparisonRecord) -> str:
    """A pass is often all that gets read, so it says itself when it may not be about the change that was meant."""
    accepted = [each.metric.name for each in record.comparisons if each.outcome is Outcome.ACCEPTED]
    smaller = [
        f"{each.metric.name} is {precise_change(each.change or 0).lstrip('+-−')} {_worse(each)}"
        for each in record.comparisons
        if each.is_proved_worse and each.metric.tolerance is not None and is_speed(each.metric.name, each.metric.unit)
    ]
    loose = {each.metric.name: each.ruled_out for each in record.comparisons if each.ruled_out}
    risen = [each.metric.name for each in record.comparisons if _is_a_risen_count(each)]
    caveats = {
        f"{listed(risen, most=3)} rose": bool(risen),
        listed(smaller): bool(smaller),
        f"for {listed(loose)} only {percent(max(loose.values(), default=0))} was ruled out": bool(loose),
        f"a change in {listed(accepted)} was accepted": bool(accepted),
        f"both sides are one {record.base.noun}": record.base.id == record.head.id,
        "uncommitted edits were not compared": bool(record.uncommitted),
        f"only {', '.join(record.chosen_params)} was compared": bool(record.chosen_params),
        _unread(record): record.passed_over is not None,
    }
    said = " and ".join(text for text, holds in caveats.items() if holds)
    return said and f", but {said}"


def _is_a_risen_count(comparison: Comparison) -> bool:
    """By more than a gate would allow, if it were asked to judge it."""
    declared = COUNTS.get(comparison.metric.name)
    if declared is None or comparison.metric.tolerance is not None or comparison.outcome is not Outcome.WORSE:
        return False
    return comparison.change is None or comparison.change > (declared.tolerance or 0)


def facts(record: ComparisonRecord) -> list[tuple[str, str]]:
    labels = ["environment"] if len(record.environments) == 1 else ["base ran in", "head ran in"]
    failure = _head_failure(record.comparisons)
    return [
        *(("unclear", text) for text in _doubts(record)),
        *(("output", line) for line in (last_output(failure) if failure else ())),
        *([("log", failure.log)] if failure and failure.log else []),
        *(("direction", text) for text in _directions(record)),
        ("workload", record.workload),
        *zip(labels, map(environment_summary, record.environments), strict=True),
        ("machine", machine_summary(record.machine)),
        *device_facts(record.device),
        *length_facts(record.steps),
        ("effort", f"{counted(record.measurements, 'measurement')} in {duration_text(record.seconds)}"),
        *([("timing", f"{counted(record.pairs, 'pair')} of runs took turns by the step")] if record.pairs else []),
        *(("note", note) for note in record.notes),
    ]


def _directions(record: ComparisonRecord) -> list[str]:
    """How they were decided, with the metrics that share a reason in one line."""
    names: dict[str, list[str]] = {}
    for metric in (each.metric for each in record.comparisons):
        if metric.direction_reason and metric.name not in ALWAYS_MEASURED:
            names.setdefault(direction_text(metric), []).append(metric.name)
    return [f"{listed(alike, most=6)}: {text}" for text, alike in names.items()]


def _doubts(record: ComparisonRecord) -> list[str]:
    if record.verdict is not GateVerdict.INCONCLUSIVE:
        return []
    return [*record.untried, *(f"{each.metric.name}: {_doubt(each)}" for each in record.comparisons if is_open(each))]


def _doubt(comparison: Comparison) -> str:
    if comparison.outcome is Outcome.CHANGED:
        return "it changed; say which way is good with --higher-is-better or --lower-is-better"
    head = comparison.head
    if isinstance(head, Failure) and head.kind is FailureKind.NO_METRIC and head.detail:
        return head.detail  # why its value was not read
    is_noise = comparison.interval is not None and comparison.interval[0] != comparison.interval[1]
    return comparison.reason + ("; raise --max-measurements or --min-effect" if is_noise else "")


def _head_failure(comparisons: Sequence[Comparison]) -> Failure | None:
    return next((each.head for each in comparisons if isinstance(each.head, Failure) and each.head.is_evidence), None)


def _values(comparison: Comparison) -> list[str]:
    base, unit = comparison.base, comparison.metric.unit
    return list(pair_with_unit(base, base if comparison.change == 0 else comparison.head, unit))


def _interval(comparison: Comparison) -> str:
    if comparison.interval is None:
        return ""
    low, high = comparison.interval
    return "exact" if low == high else f"{precise_change(low)} to {precise_change(high)}"
