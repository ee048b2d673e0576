"""The fields of `find --json` and of FindResult. Users script against them: add fields, and never change one."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trainbisect.base.codec import encode
from trainbisect.report.explain.json import ExplanationFields, explanation_fields
from trainbisect.report.repro.json import ReproductionFields, reproduction_fields
from trainbisect.report.values import JsonNumber, MetricFields, about_metric, to_json
from trainbisect.report.wording import last_output
from trainbisect.values.measurement import Environment, Machine
from trainbisect.values.metric import Failure
from trainbisect.values.records.profile import Hunk
from trainbisect.values.records.search import Change, FailureCounts, SearchRecord

SCHEMA = 1
SearchVerdict = Literal["found", "no-change", "inconclusive"]
KindOfChange = Literal["regression", "improvement", "change"]


@dataclass(frozen=True)
class ChangeFields:
    metric: str
    kind: KindOfChange
    before: JsonNumber
    after: JsonNumber
    revision: str | None
    suspects: list[str]
    likeliest: str | None
    confidence: float
    failures: dict[str, FailureCounts] | None
    hunks: list[Hunk]
    unproved_hunks: list[Hunk]
    patch: str | None
    patched: JsonNumber | None
    explanation: ExplanationFields | None
    share: JsonNumber | None
    gradual: bool
    merge: str | None
    reverted: list[str]
    subject: str | None
    author: str | None
    date: str | None
    url: str | None
    failure: str | None
    output: list[str] | None
    notes: list[str]


def _change(change: Change) -> ChangeFields:
    culprit, reversal = change.culprit, change.reversal
    failure = next((value for value in (change.after, change.before) if isinstance(value, Failure)), None)
    return ChangeFields(
        metric=change.metric,
        kind=change.kind.value,
        before=to_json(change.before),
        after=to_json(change.after),
        revision=culprit.id if culprit else None,
        suspects=[suspect.id for suspect in change.suspects],
        likeliest=change.likeliest.id if change.likeliest else None,
        confidence=change.confidence,
        failures=dict(zip(("before", "after"), change.failures, strict=True)) if change.failures else None,
        hunks=list(reversal.hunks) if reversal else [],
        unproved_hunks=list(change.unproved_hunks),
        patch=reversal.shareable_patch if reversal else None,
        patched=to_json(reversal.value) if reversal else None,
        explanation=explanation_fields(change.explanation) if change.explanation else None,
        share=change.share,
        gradual=change.gradual,
        merge=change.merge.id if change.merge else None,
        reverted=[revision.id for revision in change.reverted],
        subject=culprit.subject if culprit else None,
        author=culprit.author if culprit else None,
        date=culprit.date.isoformat() if culprit and not culprit.is_environment else None,
        url=(culprit.pull_request_url or culprit.url) if culprit else None,
        failure=failure.text if failure else None,
        output=last_output(failure) if failure else None,
        notes=list(change.notes),
    )


@dataclass(frozen=True)
class SearchedMetric(MetricFields):
    verdict: SearchVerdict
    ruled_out: JsonNumber | None
    noise: JsonNumber | None
    reason: str | None


@dataclass(frozen=True)
class SearchFields:
    schema: int
    verdict: SearchVerdict
    interrupted: bool
    measurements: int
    reused: int
    seconds: float
    changes: list[ChangeFields]
    metrics: list[SearchedMetric]
    good: str
    bad: str
    workload: str
    machine: Machine = field(repr=False)
    device: str | None
    steps: int | None
    environments: list[Environment] = field(repr=False)
    notes: list[str]
    command: str
    next_command: str | None
    repro: ReproductionFields | None


def search_fields(record: SearchRecord) -> SearchFields:
    return SearchFields(
        schema=SCHEMA,
        verdict=record.verdict.value,
        interrupted=record.interrupted,
        measurements=record.runs_made,
        reused=record.runs_reused,
        seconds=round(record.seconds, 2),
        changes=[_change(change) for change in record.changes],
        metrics=[
            SearchedMetric(
                **about_metric(outcome.metric),
                verdict=outcome.verdict.value,
                ruled_out=outcome.ruled_out,
                noise=outcome.noise,
                reason=outcome.reason or None,
            )
            for outcome in record.outcomes
        ],
        good=record.good.id,
        bad=record.bad.id,
        workload=record.workload,
        machine=record.machine,
        device=record.device,
        steps=record.steps,
        environments=list(record.environments),
        notes=list(record.notes),
        command=record.command,
        next_command=record.next_command,
        repro=reproduction_fields(record.reproduction) if record.reproduction else None,
    )


def search_json(record: SearchRecord) -> dict[str, Any]:
    return dict(encode(search_fields(record)))
