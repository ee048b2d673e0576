"""The fields of `run --json` and of RunResult. Users script against them: add fields, and never change one."""

from dataclasses import dataclass
from typing import Any, Literal, cast

from trainbisect.base.codec import encode
from trainbisect.report.find.json import KindOfChange, SearchFields, search_fields
from trainbisect.report.sweep import wording
from trainbisect.report.values import JsonNumber, to_json
from trainbisect.values.records.sweep import StoredStep, SweepRecord
from trainbisect.values.results import Unreadable

SCHEMA = 1
_Status = Literal["measured", "stored", "failed", "skipped", "error"]


@dataclass(frozen=True)
class _ConfigurationFields:
    bench: str
    params: dict[str, str]


@dataclass(frozen=True)
class StepFields(_ConfigurationFields):
    metric: str
    kind: KindOfChange
    before: JsonNumber
    after: JsonNumber
    good: str
    bad: str
    revision: str | None
    error: str | None  # why its search could not run


def _step(step: StoredStep, error: str | None = None) -> StepFields:
    return StepFields(
        **encode(step.configuration),
        metric=step.metric.name,
        kind=step.kind.value,
        before=to_json(step.before),
        after=to_json(step.after),
        good=step.good.id,
        bad=step.bad.id,
        revision=step.culprit.id if step.culprit else None,
        error=error,
    )


@dataclass(frozen=True)
class TaskFields(_ConfigurationFields):
    revision: str
    status: _Status
    reason: str | None


@dataclass(frozen=True)
class SweepSearchFields(SearchFields, _ConfigurationFields):
    pass


@dataclass(frozen=True)
class NewSeriesFields(_ConfigurationFields):
    moves: list[StepFields]


@dataclass(frozen=True)
class SweepFields:
    schema: int
    results: str
    machine: str
    seconds: float
    tasks: list[TaskFields]
    set_aside: list[Unreadable]
    searches: list[SweepSearchFields]
    unsearched: list[StepFields]
    still_open: list[StepFields]
    new_series: list[NewSeriesFields]
    notes: list[str]


def sweep_json(record: SweepRecord) -> dict[str, Any]:
    fields = SweepFields(
        schema=SCHEMA,
        results=str(record.results),
        machine=record.machine,
        seconds=round(record.seconds, 2),
        tasks=[
            TaskFields(
                **encode(task.configuration),
                revision=task.revision.id,
                status=cast(_Status, task.status.name.lower()),
                reason=task.reason or None,
            )
            for task in record.tasks
        ],
        set_aside=list(record.set_aside),
        searches=[
            SweepSearchFields(bench=search.benchmark or "", params=dict(search.params), **vars(search_fields(search)))
            for search in record.searches
        ],
        unsearched=[_step(left.step, left.error) for left in record.unsearched],
        still_open=[_step(step) for step in record.still_open],
        new_series=[
            NewSeriesFields(**encode(each.configuration), moves=[_step(step) for step in each.moves])
            for each in record.new_series
        ],
        notes=wording.notes(record),
    )
    return dict(encode(fields))
