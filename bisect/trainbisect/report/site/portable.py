"""A search as a site or a page shows it to others: with no path of the machine that made it."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from trainbisect.metadata.urls import is_url, repository_of_commit
from trainbisect.report.for_others import portable_command, without_local_paths
from trainbisect.values.records.search import SearchRecord

# These quote the project, where a path is part of the text: its commits' titles and its source.
_QUOTED = frozenset({"subject", "diff", "patch", "code"})


def portable_search(record: SearchRecord, project_url: str | None = None) -> SearchRecord:
    home = repository_of_commit(record.bad.url) or project_url
    shortened: SearchRecord = _without_paths(record)
    is_clone = record.bad.is_commit and (record.history.startswith("file:") or not is_url(record.history))
    return replace(
        shortened,
        history=home if is_clone and home else shortened.history,
        command=portable_command(record.command, record.environments, home),
        next_command=record.next_command and portable_command(record.next_command, record.environments, home),
    )


def _without_paths(value: Any) -> Any:
    if isinstance(value, str):
        return without_local_paths(value) if "/" in value else value
    if isinstance(value, tuple):
        return tuple(map(_without_paths, value))
    if not is_dataclass(value) or isinstance(value, type):
        return value
    names = (each.name for each in fields(value) if each.init and each.name not in _QUOTED)
    return replace(value, **{name: _without_paths(getattr(value, name)) for name in names})
