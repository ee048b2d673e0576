"""Every old spelling of stored data. The rest of the code reads and writes only the newest.

A function here takes the JSON of an old version and returns that of the next one. It spells out every key, and uses no
class of ours, so that it stays right when those change. Reading never rewrites a file.

Version 1 of the journal and of searches was written by the releases 592f3ff and 1ebce67.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainbisect.base.errors import CorruptError

Document = dict[str, Any]

# The name of a journal of version 1 covers every environment variable but these.
_NOT_IN_JOURNAL_NAME_1 = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOW\w*|STY|PS\d|PROMPT\w*|\w*COLORS?\w*|INVOCATION_ID|JOURNAL_STREAM"
    r"|(?:TERM|TMUX|SSH|XDG|DBUS|GPG|GNOME|KONSOLE|VTE|KITTY|ITERM|WT|WSL|VSCODE|HIST|GIT|GITHUB|ACTIONS|RUNNER)\w*"
    r"|SLURM_(?:JOB|STEP|TASK|LAUNCH|SRUN)\w*|PYTEST_\w+|TRAINBISECT_\w+|VIRTUAL_ENV\w*|UV_\w+"
)
# Of a quoted secret, 592f3ff hid only the first word and the opening quote: `--password *** and the rest'`.
_HALF_HIDDEN = re.compile(r"""\*\*\* (?:[^']|'"'"')*?'(?= |$)""")


def variables_in_journal_name_1() -> dict[str, str]:
    """They include those of a scheduler's job, so each job had a journal of its own."""
    return {name: value for name, value in os.environ.items() if not _NOT_IN_JOURNAL_NAME_1.fullmatch(name)}


def rename_journal(old: Path, new: Path) -> bool:
    """Returns whether it was renamed. Two journals are never joined, since a search refers to runs by position."""
    with suppress(OSError):
        if not new.exists():
            old.rename(new)
            return True
    return False


def upgraded_journal_record(record: Document, version: int) -> Document:
    if version == 1 and "measurement" in record:
        with _malformed_is_corrupt("a run"):
            return record | {"measurement": _measurement_2(record["measurement"])}
    return record


def upgraded_search_file(document: Document) -> Document:
    """For a stored search, a saved search or a saved comparison."""
    if document["schema"] != 1:
        return document
    with _malformed_is_corrupt("a stored search"):
        if comparison := document.get("comparison"):
            search = comparison.get("search") and _search_2(comparison["search"])
            return document | {"schema": 2, "comparison": comparison | {"search": search}}
        return document | {"schema": 2, "search": _search_2(document["search"])}


def upgraded_asv_result(document: Document) -> Document:
    """For asv's own format 1, which only asv knows how to read."""
    if document["version"] != 1:
        return document
    from asv.results import Results
    from asv.util import UserError

    with _malformed_is_corrupt("an asv result file", OverflowError, OSError, UserError):
        return {**Results.update_to_2(document), "version": 2}


@contextmanager
def _malformed_is_corrupt(expected: str, *further: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (LookupError, TypeError, ValueError, AttributeError, *further)
    try:
        yield
    except errors as error:
        raise CorruptError(f"not {expected} ({type(error).__name__}: {error})") from error


def _search_2(search: Document) -> Document:
    commands = {name: search[name] for name in ("workload", "command", "next_command") if search.get(name)}
    return {
        **search,
        **{name: _wholly_hidden(text) for name, text in commands.items()},
        "measurements": [_measurement_2(each) for each in search["measurements"]],
        "params": search["params"] if "params" in search else _described_params(search),
    }


def _described_params(search: Document) -> dict[str, str]:
    """592f3ff has them only in words: "NAME, [MODEL, [RUNTIME,]] DEVICE, PRECISION, SIZE"."""
    if search["benchmark"] is None:
        return {}
    words = search["workload"].split(", ")
    described = dict(zip(("model", "runtime"), words[1:-3], strict=False), size=words[-1])
    return described | {name: search[name] for name in ("device", "precision") if search[name]}


def _wholly_hidden(command: str) -> str:
    try:
        shlex.split(command)
    except ValueError:  # a quote that was never opened
        return _HALF_HIDDEN.sub("***", command)
    return command


def _measurement_2(run: Document) -> Document:
    """Version 1 has a collection for each property of a metric, and version 2 has a record for each metric."""
    return run | {
        "metrics": {name: _observation_2(run, name) for name in run["metrics"]},
        "unread": run.get("ambiguous", {}),
        "from_script": run.get("printed") is not None,
        "facts": {name: str(value) for name, value in run.get("facts", {}).items()},  # a benchmark's may be numbers
        "timing_group": _timing_group_2(run),
    }


def _observation_2(run: Document, name: str) -> Document:
    return {
        "value": run["metrics"][name],
        "unit": run.get("units", {}).get(name, ""),
        "resolution": run.get("resolution", {}).get(name),
        "samples": run.get("samples", {}).get(name, []),
        "by_name_only": name in run.get("aliases", ()),
        "whole_name": run.get("meanings", {}).get(name, ""),
        "origin": run.get("origins", {}).get(name, ""),
        "printed": name in (run.get("printed") or ()),
    }


def _timing_group_2(run: Document) -> Document:
    """`sitting` is CALL for the whole machine, or else CALL/HOST/DEVICE, with /shared after it for a crowded run."""
    sitting: str = run.get("sitting", "")
    call, host, device, shared, *_ = [*sitting.split("/"), "", "", ""]
    worker = {"host": host, "device": device}
    return {
        "call": call,
        "worker": worker,
        "crowded": bool(shared),
        "launcher": "forked" if run.get("warm") else "cold",
    }
