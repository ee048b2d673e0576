"""Runs a revision once to see which of its code the workload uses."""

import ast
import sys
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from trainbisect.blame.shortcuts.trace import Span, Trace, TracedFile
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import Side

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_WHOLE_FILE = TracedFile(called=(Span(1, sys.maxsize, ""),))


def trace(experiment: Experiment, side: Side, warm_timeout: float | None = None) -> Trace:
    """A compiled project's trace has no files."""
    measurement, events = experiment.observe(side, {"tracing": {}}, warm_timeout=warm_timeout)
    started: dict[str, set[tuple[int, str]]] = defaultdict(set)
    for entry in events.of_kind("ran"):
        started[entry["file"]].add((entry["line"], entry["name"]))
    tree = experiment.history.source(side.revision).tree
    files = {path: _traced(tree / path, starts) for path, starts in started.items() if (tree / path).is_file()}
    opened = {entry["file"] for entry in events.of_kind("opened")} - files.keys()
    return Trace(measurement, files, frozenset(path for path in opened if (tree / path).is_file()))


def _traced(file: Path, starts: Collection[tuple[int, str]]) -> TracedFile:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the revision's escape sequences
            module = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):  # written for a newer Python than the tool's
        return _WHOLE_FILE
    called, idle = [], []
    for name, function in _functions(module, ""):
        first = min(node.lineno for node in (function, *function.decorator_list))
        last = function.end_lineno or function.lineno
        if (first, function.name) in starts:
            called.append(Span(first, last, name))
        else:
            idle.append(Span(function.body[0].lineno, last, name))
    return TracedFile(tuple(called), tuple(idle))


def _functions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, _Function]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Function):
            yield prefix + node.name, node
        if isinstance(node, _Function | ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions(node, prefix)
