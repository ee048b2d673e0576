"""Saves each `find` and `compare`, and reads them again for `list` and `show`."""

import uuid
from datetime import datetime, timezone
from pathlib import Path

from trainbisect.base.errors import SetupError, UnreadableError
from trainbisect.base.formatting import listed
from trainbisect.config.folders import saved_folder
from trainbisect.store.saved import read_saved, saved_files, write_saved
from trainbisect.store.searches import FOLDER, SUFFIX
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.saved import SavedSearch
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import Unreadable


def save(record: SearchRecord | ComparisonRecord) -> str:
    """Takes a redacted record, and returns its id. The caller makes a warning of an error, since the verdict stands."""
    try:
        saved = SavedSearch(uuid.uuid4().hex[:12], datetime.now(timezone.utc), str(Path.cwd()), record)
        write_saved(saved_folder(), saved)
    except (OSError, ValueError) as error:
        advice = "make room or fix the permissions there, or set TRAINBISECT_JOURNAL to another folder"
        raise SetupError(f"this was not saved: {error}", next_step=advice) from None
    return saved.id


def list_saved(results: Path | None = None) -> tuple[list[SavedSearch], list[Unreadable]]:
    """Newest first and without their runs, and the files that were passed over."""
    found, unreadable = [], []
    for path in _files(results).values():
        try:
            found.append(read_saved(path, with_runs=False))
        except UnreadableError as error:
            unreadable.append(Unreadable(str(path), str(error)))
    return sorted(found, key=lambda saved: saved.finished, reverse=True), unreadable


def open_saved(name: str, results: Path | None = None) -> SavedSearch:
    """`name` is an id, the start of only one, or the path of a file."""
    path = Path(name) if name.endswith(SUFFIX) else _file_of(name, results)
    try:
        return read_saved(path)
    except UnreadableError as error:
        reason = str(error) if path.exists() else "there is no such file"
        advice = "a newer trainbisect, if one wrote it; `trainbisect list` has those that can be shown"
        raise SetupError(f"{path} cannot be shown: {reason}", next_step=advice) from None


def _file_of(name: str, results: Path | None) -> Path:
    files, start = _files(results), name.strip().lower()
    if name in files:
        return files[name]
    matches = [each for each in files if start and each.lower().startswith(start)]
    if not matches:
        where = f" --results {results}" if results else ""
        raise SetupError(f"no saved search has the id {name!r}", next_step=f"trainbisect list{where}")
    if len(matches) > 1:
        raise SetupError(f"{name!r} starts several ids: {listed(matches, most=8)}", next_step="give more of the id")
    return files[matches[0]]


def _files(results: Path | None) -> dict[str, Path]:
    return saved_files(results / FOLDER if results else saved_folder())
