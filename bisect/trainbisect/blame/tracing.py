"""Runs a revision once to see which of its code the workload uses."""

import sys
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from trainbisect.base.python_source import functions_in, parsed
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.launch import WarmStart
from trainbisect.values.measurement import Measurement


class Reach(IntEnum):
    """How much a run had to do with some lines of code, from least to most."""

    UNUSED = 0  # their file was neither imported nor opened
    IDLE = 1  # in the body of a function that was never called
    LOADED = 2  # at the level of a module or class that was imported, or in a file that was read as data
    CALLED = 3  # in a function that was called


@dataclass(frozen=True)
class Span:
    """Lines of one function, counted from 1, both ends included."""

    first: int
    last: int
    name: str  # such as Trainer.train


@dataclass(frozen=True)
class TracedFile:
    """A file whose module-level and class-level code ran: every line that is not in `idle`."""

    called: tuple[Span, ...] = ()  # with their decorators and signatures
    idle: tuple[Span, ...] = ()  # only the bodies, since the rest runs at import

    def reach(self, first: int, last: int) -> Reach:
        if any(span.first <= first and last <= span.last for span in self.idle):
            return Reach.IDLE
        if any(span.first <= last and first <= span.last for span in self.called):
            return Reach.CALLED
        return Reach.LOADED


@dataclass(frozen=True)
class Trace:
    measurement: Measurement  # of the traced run: its timings and memory mean nothing
    files: Mapping[str, TracedFile] = field(default_factory=dict)  # by path relative to the tree
    data: frozenset[str] = frozenset()  # other files of the tree that were opened for reading

    def reach(self, path: str, first: int, last: int) -> Reach:
        if path in self.files:
            return self.files[path].reach(first, last)
        return Reach.LOADED if path in self.data else Reach.UNUSED


_WHOLE_FILE = TracedFile(called=(Span(1, sys.maxsize, ""),))


def trace(experiment: Experiment, side: Side, warm: WarmStart | None = None) -> Trace:
    """A compiled project's trace has no files."""
    watchers = {"tracing": {"working_trees": experiment.working_files.tops}}
    measurement, events = experiment.observe(side, watchers, warm=warm)
    started: dict[str, set[tuple[int, str]]] = defaultdict(set)
    for entry in events.of_kind("ran"):
        started[entry["file"]].add((entry["line"], entry["name"]))
    tree = experiment.history.source(side.revision).tree
    files = {path: _traced(tree / path, starts) for path, starts in started.items() if (tree / path).is_file()}
    opened = {entry["file"] for entry in events.of_kind("opened")} - files.keys()
    return Trace(measurement, files, frozenset(path for path in opened if (tree / path).is_file()))


def _traced(file: Path, starts: Collection[tuple[int, str]]) -> TracedFile:
    if (module := parsed(file.read_bytes())) is None:
        return _WHOLE_FILE
    called, idle = [], []
    for function in functions_in(module):
        if (function.first, function.name.rpartition(".")[2]) in starts:
            called.append(Span(function.first, function.last, function.name))
        else:
            idle.append(Span(function.body, function.last, function.name))
    return TracedFile(tuple(called), tuple(idle))
