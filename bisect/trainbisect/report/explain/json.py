"""The fields of `explain --json` and of ExplainResult. Users script against them: add fields, and never change one."""

from dataclasses import dataclass
from typing import Any

from trainbisect.base.codec import decode, encode
from trainbisect.values.records.explanation import Explanation, Operator
from trainbisect.values.records.profile import Allocation, CodePlace, CountedLine, Hotspot

SCHEMA = 1


@dataclass(frozen=True)
class DifferenceFields:
    aspect: str
    summary: str
    good: str
    bad: str
    module: str | None
    module_class: str | None


@dataclass(frozen=True, kw_only=True)
class IncidentFields(CodePlace):
    kind: str
    text: str
    is_new: bool


@dataclass(frozen=True)
class ExplanationFields:
    schema: int
    good: str
    bad: str
    workload: str
    watched: str
    differences: list[DifferenceFields]
    bad_inputs: list[str]
    operators: list[Operator]
    notes: list[str]
    hotspots: list[Hotspot]
    allocations: list[Allocation]
    not_watched: list[str]
    interrupted: bool
    counts: list[CountedLine]
    incidents: list[IncidentFields]


def explanation_fields(explanation: Explanation) -> ExplanationFields:
    return ExplanationFields(
        schema=SCHEMA,
        good=explanation.good.id,
        bad=explanation.bad.id,
        workload=explanation.workload,
        watched=explanation.watched,
        differences=[decode(DifferenceFields, encode(each)) for each in explanation.differences],
        bad_inputs=list(explanation.bad_inputs),
        operators=list(explanation.operators),
        notes=list(explanation.notes),
        hotspots=list(explanation.hotspots),
        allocations=list(explanation.allocations),
        not_watched=list(explanation.not_watched),
        interrupted=explanation.interrupted,
        counts=list(explanation.counts),
        incidents=[decode(IncidentFields, encode(each)) for each in explanation.incidents],
    )


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    return dict(encode(explanation_fields(explanation)))
