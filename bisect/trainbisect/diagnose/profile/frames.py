"""Names a run's frames by file and function, so that they match those of another revision."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from trainbisect.base.python_source import Function, functions_in, parsed
from trainbisect.config.folders import cache_folder
from trainbisect.config.installed import PROBE, WORKLOADS
from trainbisect.diagnose.profile.stacks import MODULE_LEVEL, Frame
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Source

RawFrame = tuple[str, str, int]  # a file, a function and a line, as a profiler gives them

_INSTALLED = re.compile(r".*(?:/(?:site|dist)-packages|/lib(?:64)?/python3\.\d+t?)/")
IMPORTING = "<frozen importlib."


def frame_in_trace(file: str, function: str, line: int) -> Frame:
    """For a trace that was recorded elsewhere. With no source at hand, all but Python and torch may be at fault."""
    path = _INSTALLED.sub("", file)
    top = path.partition("/")[0].removesuffix(".py")
    return Frame(path, function, line, is_own=not (top in ("torch", *sys.stdlib_module_names) or top.startswith("<")))


class FrameNames:
    """For one run. It reads the revision's files, so it must be used while those are on disk."""

    def __init__(self, source: Source, events: ProbeEvents, folder: Path) -> None:
        """`folder` is where the workload ran."""
        self._source, self._folder, self._copy = source, folder, events.copy
        # A compiled project is imported from where it was built.
        packages = {Path(each["file"]) for each in events.of_kind("import")}
        built = {file.parent if file.stem == "__init__" else file for file in packages}
        self._own = [
            (source.tree, source.tree),
            *((each, each.parent) for each in built),
            (WORKLOADS, WORKLOADS.parent),
        ]
        self._roots = (*source.import_roots, folder)
        self._frame, self._place, self._text = cache(self._named), cache(self._located), cache(_read)

    def frames(self, raw: Iterable[RawFrame]) -> tuple[Frame, ...]:
        """An import starts a stack of its own. The probe's wrappers are left out."""
        frames: list[Frame] = []
        importing = False
        for file, function, line in raw:
            if file.startswith(IMPORTING):
                importing = True
            elif not file.startswith(f"{PROBE}/"):
                frame = self._frame(file.removeprefix(self._copy), function, line)
                if importing and function == MODULE_LEVEL:
                    frames, importing = _imported(frames, frame), False
                frames.append(frame)
        return tuple(frames)

    def whole_stack(self, raw: Iterable[RawFrame]) -> tuple[Frame, ...]:
        """With the lines that led to an import, and without Python's and the probe's own."""
        kept = (each for each in raw if not each[0].startswith((IMPORTING, f"{PROBE}/")))
        return tuple(self._frame(file.removeprefix(self._copy), function, line) for file, function, line in kept)

    def _named(self, name: str, function: str, line: int) -> Frame:
        file, path = self._place(name)
        if file is None:
            return Frame(path, function, line)
        lines, functions = self._text(file)
        inside = [each.name for each in functions if each.first <= line <= each.last]
        # On its `def` line, a function may only be being defined.
        own = [each for each in inside if each.rpartition(".")[2] == function]
        code = lines[line - 1].decode(errors="replace").strip()[:200] if 0 < line <= len(lines) else ""
        return Frame(
            path, MODULE_LEVEL if function == MODULE_LEVEL else [MODULE_LEVEL, *inside, *own][-1], line, code, True
        )

    def _located(self, name: str) -> tuple[Path | None, str]:
        """The file, unless it is a library's, and the path to show."""
        file = Path(name)
        if not file.is_absolute():  # torch's stacks leave out the folders on Python's path
            found = next((root / name for root in self._roots if os.path.isfile(root / name)), None)
            if found is None:
                return None, name
            file = found
        if in_tree := self._source.name_of(file):
            return self._source.tree / in_tree, in_tree
        for top, base in self._own:
            for real, start in ((top, base), (top.resolve(), base.resolve())):
                if file.is_relative_to(real):
                    return file, str(file.relative_to(start))
        if file.parent.name == "bin" and os.path.exists(file.with_name("python")):  # a launcher, such as torchrun
            return None, file.name
        if _INSTALLED.match(name):
            return None, _INSTALLED.sub("", name)
        if file.is_relative_to(cache_folder()):  # a dependency that is laid over the environment, or compiled code
            return None, "/".join(file.relative_to(cache_folder()).parts[2:])
        return file, os.path.relpath(file, self._folder)


def _imported(before: Sequence[Frame], module: Frame) -> list[Frame]:
    if module.is_own:
        return []
    importer = next((frame for frame in reversed(before) if frame.is_own), None)
    if importer is None or importer.is_import:
        return list(before[:1] if importer else ())
    return [importer._replace(function=f"import {module.path.partition('/')[0].removesuffix('.py')}")]


def _read(file: Path) -> tuple[list[bytes], list[Function]]:
    try:
        source = file.read_bytes()
    except OSError:  # code that the run wrote into a folder that is gone
        return [], []
    return source.splitlines(), list(functions_in(parsed(source)))
