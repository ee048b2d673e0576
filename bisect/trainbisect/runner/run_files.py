"""Sorts the files of one run into its inputs, its outputs, and the leftovers of earlier runs."""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from trainbisect.base.formatting import listed
from trainbisect.runner.cache_code import cache_lines
from trainbisect.runner.inputs import ABSENT, digests, file_digest
from trainbisect.runner.unwatched import is_declared_harmless
from trainbisect.runner.written_files import WrittenFile, remember, written_files
from trainbisect.values.measurement import Measurement
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.workload import Launch

_SCRIPTS = (".py", ".sh", ".bash")
# Compiled code reads these unseen, so a script that has found one is taken to read it.
_READ_UNSEEN = (".safetensors", ".parquet", ".arrow", ".feather", ".h5", ".hdf5", ".onnx", ".mdb")
_FROM_THE_HUB = re.compile(r"/(?:models|datasets)--[^/]+/")
_MOST_IN_A_FOLDER = 200


class RunFiles:
    """Made just before the run. `started` is by the file system's clock, which may lag behind the real one."""

    def __init__(self, launch: Launch, started: float) -> None:
        self._launch, self._started = launch, started
        self._named = digests(launch.named_files)
        self._known = written_files() if launch.user_folders else {}

    def described(self, blank: Measurement, events: ProbeEvents, succeeded: bool) -> Measurement:
        """Add what the run read, and remember what it wrote."""
        loaded = self._loaded(events)
        outputs = self._outputs(events, loaded)
        # A shell or compiled code may have read these. But a run that failed may only not have got to writing them.
        named = {path for path in self._named if succeeded or path not in self._known}
        loaded |= {path for path in named if not self._is_new(path)}
        paths = {*named, *events.files("read"), *loaded, *outputs}
        now = {path: file_digest(path) for path in paths if not is_declared_harmless(path)}
        now = {path: content for path, content in now.items() if content != ABSENT}
        inputs = {
            path: self._named.get(path, content)
            for path, content in now.items()
            if path not in outputs and (path.endswith(_SCRIPTS) or not self._is_new(path))
        }
        # A file that was saved again just as it was loaded is still the first run's.
        changed = {path: now[path] for path in outputs & now.keys() if not (path in loaded and self._writer(path, now))}
        self._remember(changed, inputs, blank.revision, events)
        loaded = {path for path in loaded & now.keys() if (status := _status(path)) and status.st_size}
        # Text that grows or changes in every run is most likely a counter or a table of results.
        logs = sorted(filter(_is_text, loaded & changed.keys()))
        leftovers = self._leftovers(loaded - set(logs), now, changed, events)
        leftovers = {path: writer for path, writer in leftovers.items() if writer != blank.revision}
        inputs |= {path: now[path] for path in leftovers}
        notes = [f"Runs read and rewrite {listed(logs, most=3)}, through which one could affect the next."] * bool(logs)
        # A shell's redirection is seen only as a named file that an earlier run made, and that is new again.
        written = (outputs | set(filter(self._is_new, named & self._known.keys()))) & now.keys()
        return replace(
            blank,
            inputs=dict(sorted(inputs.items())),
            leftovers=leftovers,
            written=tuple(sorted(written)[:_MOST_IN_A_FOLDER]),
            notes=tuple(notes),
        )

    def _loaded(self, events: ProbeEvents) -> set[str]:
        """The files that it read as they were before the run."""
        old = [entry for entry in events.of_kind("file") if entry["changed"] < self._started]
        found = (entry["path"] for entry in old if entry["use"] == "found" and entry["path"].endswith(_READ_UNSEEN))
        return {
            *(entry["path"] for entry in old if entry["use"] == "read"),
            *itertools.filterfalse(self._is_new, found),
        }

    def _writer(self, path: str, now: Mapping[str, str]) -> WrittenFile | None:
        known = self._known.get(path)
        return known if known and known.digest == now[path] else None

    def _leftovers(
        self, loaded: set[str], now: Mapping[str, str], changed: Collection[str], events: ProbeEvents
    ) -> dict[str, str]:
        caches, leftovers = self._caches(events), {}
        for path in sorted(loaded):
            if known := self._writer(path, now):
                if known.revision is not None:
                    leftovers[path] = known.revision
            elif path in changed or not caches.isdisjoint(map(str, [path, *Path(path).parents])):
                leftovers[path] = ""
        return leftovers

    def _caches(self, events: ProbeEvents) -> set[str]:
        """The files and folders that the script would have made itself, had they not been there."""
        lines = cache(cache_lines)
        asked = (each for each in events.of_kind("file") if each["caller"] and each["use"] in ("read", "found"))
        callers = ((each["path"], *each["caller"]) for each in asked if not each["path"].endswith(".py"))
        return {path for path, script, line in callers if line in lines(script)}

    def _outputs(self, events: ProbeEvents, loaded: set[str]) -> set[str]:
        places = {*events.files("missing", "written"), *map(str, self._launch.missing_files)}
        appeared = filter(self._is_new, (file for path in places for file in _files_at(path)))
        # Compiled code rewrites files unseen. Other text that changes so was more likely edited by the user.
        rewritten = (path for path in loaded if self._is_new(path) and (path in self._known or not _is_text(path)))
        return {*appeared, *rewritten, *events.files("fetched")}

    def _remember(self, outputs: dict[str, str], inputs: dict[str, str], revision: str, events: ProbeEvents) -> None:
        sizes = {entry["size"] for entry in events.of_kind("download")}
        fetched, originals = events.files("fetched"), set(inputs.values())

        def shaped_by(path: str) -> str | None:
            status = _status(path)
            is_download = path in fetched or _FROM_THE_HUB.search(path) or (status and status.st_size in sizes)
            return None if is_download or outputs[path] in originals else revision

        if outputs:
            remember({path: WrittenFile(content, shaped_by(path)) for path, content in outputs.items()})

    def _is_new(self, path: str) -> bool:
        status = _status(path)
        return status is not None and status.st_mtime >= self._started


def _status(path: str) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return os.stat(path)
    return None


def _files_at(path: str) -> Iterator[str]:
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in sorted(names))
    return itertools.islice(inside, _MOST_IN_A_FOLDER) if os.path.isdir(path) else iter([path])


def _is_text(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(2**12)
        return b"\0" not in start and not start.startswith(b"\x80")  # with which a pickle begins
    return False
