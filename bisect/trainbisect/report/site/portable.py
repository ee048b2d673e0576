"""A search as a site or a page shows it to others: with no path of the machine that made it."""

from dataclasses import replace
from typing import Any

from trainbisect.metadata.urls import is_url, repository_of_commit
from trainbisect.report.for_others import portable_command, without_local_paths
from trainbisect.values.records.redacted import with_each_part
from trainbisect.values.records.search import SearchRecord

# These quote the project, where a path is part of the text: its commits' titles and its source.
_QUOTED = frozenset({"subject", "diff", "patch", "code"})


def portable_search(record: SearchRecord, project_url: str | None = None) -> SearchRecord:
    home = repository_of_commit(record.bad.url) or project_url
    shortened = with_each_part(record, _without_paths, kept=_QUOTED)
    is_clone = record.bad.is_commit and (record.history.startswith("file:") or not is_url(record.history))
    return replace(
        shortened,
        history=home if is_clone and home else shortened.history,
        command=portable_command(record.command, record.environments, home),
        next_command=record.next_command and portable_command(record.next_command, record.environments, home),
    )


def _without_paths(value: Any) -> Any:
    return without_local_paths(value) if isinstance(value, str) and "/" in value else value
