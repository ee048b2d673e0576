"""What the functions return: the fields of each command's --json, which report/*/json.py declares, as attributes."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from trainbisect.base.codec import decode
from trainbisect.report.compare.json import ComparisonFields
from trainbisect.report.explain.json import ExplanationFields
from trainbisect.report.find.json import SearchFields
from trainbisect.report.sweep.json import SweepFields


@dataclass(frozen=True)
class _Result:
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
class FindResult(SearchFields, _Result):
    """What `find` concluded."""

    id: str | None  # for `trainbisect show`; None if it was not saved


@dataclass(frozen=True)
class CompareResult(ComparisonFields, _Result):
    """What `compare` concluded."""

    id: str | None  # for `trainbisect show`; None if it was not saved


@dataclass(frozen=True)
class RunResult(SweepFields, _Result):
    """What `run` measured, and what its searches concluded."""


@dataclass(frozen=True)
class ExplainResult(ExplanationFields, _Result):
    """What `explain` saw."""
