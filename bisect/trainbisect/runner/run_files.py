"""Which of the user's files a run depended on, and which of them it would have made itself."""

import filecmp
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from trainbisect.metadata.workspace import COMPILED_SOURCES, PACKAGING_FILES
from trainbisect.runner.inputs import ABSENT, digests, file_digest
from trainbisect.runner.unwatched import is_declared_harmless
from trainbisect.values.measurement import Measurement
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Source
from trainbisect.values.workload import Launch
from trainbisect_probe.isolation.view import View, is_within

# Compiled code reads these unseen, so a script that has found one is taken to read it.
_READ_UNSEEN = (".safetensors", ".parquet", ".arrow", ".feather", ".h5", ".hdf5", ".onnx", ".mdb")


class RunFiles:
    """Made just before the run. `started` is by the file system's clock, which may lag behind the real one."""

    def __init__(self, launch: Launch, view: View, source: Source, started: float) -> None:
        self._view, self._source, self._started = view, source, started
        named = {path: source.name_of(path) for path in launch.named_paths if os.path.isfile(path)}
        self._named = digests(path for path, name in named.items() if name is None)
        self._named_in_revision = set(named.values())

    def described(self, blank: Measurement, events: ProbeEvents, originals: Collection[str] = ()) -> Measurement:
        """The revision's own files are no inputs. `originals` are the user's copies of some, which were read too."""
        uses = [each for each in events.of_kind("file") if self._source.name_of(each["path"]) is None]
        # A script that was edited as the run began must still be known, so that the edit is noticed.
        uses = [each for each in uses if each["changed"] < self._started or each["path"].endswith(".py")]
        read = {each["path"] for each in uses if each["use"] == "read"} | {*originals}
        # A shell or compiled code may have read these, or may only be about to replace them.
        unsure = {*self._named, *(each["path"] for each in uses if each["path"].endswith(_READ_UNSEEN))} - read
        replaced = {path for path in unsure if self._was_written(path)}
        # Text that changes in every run is most likely a counter or a table of results.
        logs = {path for path in read if self._was_written(path) and self._is_changed_text(path)}
        paths = (read | unsure) - replaced - {path for path in logs if self._is_shared(path)}
        inputs = {path: self._named.get(path) or file_digest(path) for path in paths if not is_declared_harmless(path)}
        return replace(
            blank,
            inputs={path: content for path, content in sorted(inputs.items()) if content != ABSENT},
            uncommitted=self._uncommitted(events),
            written=tuple(sorted(replaced | logs)),
        )

    def remade(self, loaded: Collection[str], events: ProbeEvents) -> tuple[str, ...]:
        """Those of the hidden files that the run made. Numbers may differ, as between checkpoints."""
        made = {_without_numbers(path): path for hidden in self._view.hidden for path in self._written_beside(hidden)}
        found = (path for path in loaded if _without_numbers(os.path.realpath(path)) in made)
        # A download is nobody's work.
        return tuple(path for path in found if not (events.of_kind("connection") and self._is_unchanged(path)))

    def _uncommitted(self, events: ProbeEvents) -> tuple[str, ...]:
        """What decides the environment counts as read, and so does the code of a project that is built."""
        source = self._source
        read = self._named_in_revision | {source.name_of(each["path"]) for each in events.of_kind("uncommitted")}
        built = (".py", *COMPILED_SOURCES) if source.install else ()
        return tuple(
            name for name in source.uncommitted if name in read or name in PACKAGING_FILES or name.endswith(built)
        )

    def _written_beside(self, hidden: str) -> Iterator[str]:
        for folder, _, names in os.walk(self._view.copy + os.path.dirname(hidden)):
            paths = (os.path.join(folder, name).removeprefix(self._view.copy) for name in names)
            yield from filter(self._was_written, paths)

    def _runs_own(self, path: str) -> str:
        return path if self._is_shared(path) else self._view.copy + os.path.realpath(path)

    def _is_shared(self, path: str) -> bool:
        return is_within(os.path.realpath(path), self._view.shared)

    def _was_written(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return (
                os.path.isfile(own := self._runs_own(path))
                and os.lstat(own).st_mtime >= self._started
                and not os.path.islink(own)
            )
        return False

    def _is_unchanged(self, path: str) -> bool:
        with suppress(OSError):
            return not self._is_shared(path) and filecmp.cmp(path, self._runs_own(path), shallow=False)
        return False

    def _is_changed_text(self, path: str) -> bool:
        with suppress(OSError), open(self._runs_own(path), "rb") as file:
            start = file.read(2**12)
            is_text = b"\0" not in start and not start.startswith(b"\x80")  # with which a pickle begins
            return is_text and not path.endswith(".py") and not self._is_unchanged(path)
        return False


def _without_numbers(path: str) -> str:
    return re.sub(r"\d+", "0", path)
