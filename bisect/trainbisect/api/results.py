"""What the functions return: the fields of each command's --json, as typed attributes.

They are made from that JSON, so that the two cannot disagree. A value may be a string, as it is there: "nan", "inf",
"-inf" or "failed".
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from trainbisect.base.codec import decode
from trainbisect.values.measurement import Environment, Machine
from trainbisect.values.records.explanation import Operator
from trainbisect.values.records.profile import Allocation, Hotspot, Hunk
from trainbisect.values.records.search import FailureCounts
from trainbisect.values.results import Unreadable

SearchVerdict = Literal["found", "no-change", "inconclusive"]


@dataclass(frozen=True)
class _Result:
    schema: int
    _json: dict[str, Any] = field(repr=False)
    _markdown: str = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """What the command prints with --json, as a dictionary."""
        return copy.deepcopy(self._json)

    def to_markdown(self) -> str:
        """What the command writes with --markdown."""
        return self._markdown

    def _repr_html_(self) -> str:
        from trainbisect.report.html import html_fragment  # only a notebook needs its parser

        return html_fragment(self._markdown)


_Kind = TypeVar("_Kind", bound=_Result)


def result_of(kind: type[_Kind], json: Mapping[str, object], markdown: str, **further: object) -> _Kind:
    return decode(kind, {**json, "_json": json, "_markdown": markdown, **further})


@dataclass(frozen=True)
class DifferenceFields:
    aspect: str
    summary: str
    good: str
    bad: str
    module: str | None
    module_class: str | None


@dataclass(frozen=True)
class ExplanationFields:
    good: str
    bad: str
    workload: str
    watched: str
    differences: list[DifferenceFields]
    bad_inputs: list[str]
    operators: list[Operator]
    hotspots: list[Hotspot]
    allocations: list[Allocation]
    not_watched: list[str]
    notes: list[str]
    interrupted: bool


@dataclass(frozen=True)
class ChangeFields:
    metric: str
    kind: Literal["regression", "improvement", "change"]
    before: float | str
    after: float | str
    revision: str | None
    suspects: list[str]
    confidence: float
    failures: dict[str, FailureCounts] | None
    hunks: list[Hunk]
    unproved_hunks: list[Hunk]
    patch: str | None
    patched: float | str | None
    explanation: ExplanationFields | None
    share: float | str | None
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


@dataclass(frozen=True)
class _MetricFields:
    metric: str
    unit: str | None
    direction: Literal["higher", "lower", "unknown"]
    direction_reason: str | None
    reason: str | None


@dataclass(frozen=True)
class SearchedMetric(_MetricFields):
    verdict: SearchVerdict
    ruled_out: float | str | None
    noise: float | str | None


@dataclass(frozen=True)
class ComparedMetric(_MetricFields):
    outcome: str
    regression: bool
    before: float | str
    after: float | str
    change: float | str | None
    interval: list[float | str] | None
    tolerance: float | None
    failure: str | None
    output: list[str] | None


@dataclass(frozen=True)
class SearchFields:
    verdict: SearchVerdict
    interrupted: bool
    changes: list[ChangeFields]
    metrics: list[SearchedMetric]
    good: str
    bad: str
    workload: str
    measurements: int
    reused: int
    seconds: float
    machine: Machine = field(repr=False)
    device: str | None
    environments: list[Environment] = field(repr=False)
    notes: list[str]
    command: str
    next_command: str | None


@dataclass(frozen=True)
class FindResult(SearchFields, _Result):
    """What `find` concluded."""

    id: str | None  # for `trainbisect show`; None if it was not saved


@dataclass(frozen=True)
class CompareResult(_Result):
    """What `compare` concluded."""

    verdict: Literal["no-regression", "regression", "inconclusive"]
    interrupted: bool
    metrics: list[ComparedMetric]
    base: str
    head: str
    workload: str
    confidence: float
    measurements: int
    seconds: float
    machine: Machine = field(repr=False)
    device: str | None
    environments: list[Environment] = field(repr=False)
    notes: list[str]
    uncommitted: list[str]
    command: str
    find: SearchFields | None
    id: str | None  # for `trainbisect show`; None if it was not saved


@dataclass(frozen=True)
class TaskFields:
    revision: str
    bench: str
    params: dict[str, str]
    status: Literal["measured", "stored", "failed", "skipped", "error"]
    reason: str | None


@dataclass(frozen=True)
class SweepSearchFields(SearchFields):
    bench: str
    params: dict[str, str]


@dataclass(frozen=True)
class StepFields:
    bench: str
    params: dict[str, str]
    metric: str
    kind: Literal["regression", "improvement", "change"]
    before: float | str
    after: float | str
    good: str
    bad: str
    revision: str | None
    error: str | None = None


@dataclass(frozen=True)
class RunResult(_Result):
    """What `run` measured, and what its searches concluded."""

    results: str
    machine: str
    seconds: float
    tasks: list[TaskFields]
    set_aside: list[Unreadable]
    searches: list[SweepSearchFields]
    unsearched: list[StepFields]
    still_open: list[StepFields]
    notes: list[str]


@dataclass(frozen=True)
class ExplainResult(ExplanationFields, _Result):
    """What `explain` saw."""
