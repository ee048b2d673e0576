"""The fields of `compare --json` and of CompareResult. Users script against them: add fields, and never change one."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trainbisect.base.codec import encode
from trainbisect.report.find.json import SearchFields, search_fields
from trainbisect.report.values import JsonNumber, MetricFields, about_metric, to_json
from trainbisect.report.wording import last_output
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import Environment, Machine
from trainbisect.values.metric import Failure
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, is_regression

SCHEMA = 1


@dataclass(frozen=True)
class ComparedMetric(MetricFields):
    outcome: str
    regression: bool
    before: JsonNumber
    after: JsonNumber
    change: JsonNumber | None
    interval: list[JsonNumber] | None
    tolerance: float | None
    failure: str | None
    output: list[str] | None
    reason: str | None
    proved_worse: bool
    ruled_out: float | None


def _metric(comparison: Comparison) -> ComparedMetric:
    failure = next((value for value in (comparison.head, comparison.base) if isinstance(value, Failure)), None)
    return ComparedMetric(
        **about_metric(comparison.metric),
        outcome=comparison.outcome.value,
        regression=is_regression(comparison),
        before=to_json(comparison.base),
        after=to_json(comparison.head),
        change=comparison.change,
        interval=list(comparison.interval) if comparison.interval else None,
        tolerance=comparison.metric.tolerance,
        failure=failure.text if failure else None,
        output=last_output(failure) if failure else None,
        reason=comparison.reason or None,
        proved_worse=comparison.is_proved_worse or comparison.outcome is Outcome.WORSE,
        ruled_out=comparison.ruled_out,
    )


@dataclass(frozen=True)
class ComparisonFields:
    schema: int
    verdict: Literal["no-regression", "regression", "inconclusive"]
    base: str
    head: str
    measurements: int
    pairs: int
    seconds: float
    metrics: list[ComparedMetric]
    confidence: float
    workload: str
    machine: Machine = field(repr=False)
    device: str | None
    steps: int | None
    environments: list[Environment] = field(repr=False)
    notes: list[str]
    uncommitted: list[str]
    untried: list[str]
    only_noise: bool
    command: str
    interrupted: bool
    find: SearchFields | None


def comparison_json(record: ComparisonRecord) -> dict[str, Any]:
    fields = ComparisonFields(
        schema=SCHEMA,
        verdict=record.verdict.value,
        base=record.base.id,
        head=record.head.id,
        measurements=record.measurements,
        pairs=record.pairs,
        seconds=round(record.seconds, 2),
        metrics=[_metric(comparison) for comparison in record.comparisons],
        confidence=record.confidence,
        workload=record.workload,
        machine=record.machine,
        device=record.device,
        steps=record.steps,
        environments=list(record.environments),
        notes=list(record.notes),
        uncommitted=list(record.uncommitted),
        untried=list(record.untried),
        only_noise=record.is_only_noise,
        command=record.command,
        interrupted=record.interrupted,
        find=search_fields(record.search) if record.search else None,
    )
    return dict(encode(fields))
