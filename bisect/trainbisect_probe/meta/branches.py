"""Reads the statement that asks for a value, to tell whether the answer could change what a step costs."""

from __future__ import annotations

import ast
import functools
import linecache
import re
from collections.abc import Iterable, Iterator

_REPORTS = re.compile(r"print|write|log(?:ger|ging)?\b|warn|info|debug")


def harmless_answer(file: str, line: int) -> bool | None:
    """For a comparison in that line. None where either answer might change the work."""
    return _harmless_answer(_statement_at(file, line)[0])


@functools.lru_cache(maxsize=None)
def is_compared_as_float(file: str, line: int) -> bool:
    """Whether the result of `float()` in that line decides something. A plain float cannot be watched."""
    statement, scope = _statement_at(file, line)
    calls = [each for each in _own_nodes(statement) if isinstance(each, ast.Call) and _called(each) == "float"]
    if not calls:
        return False
    names = {each.id for each in getattr(statement, "targets", ()) if isinstance(each, ast.Name)}
    return any(
        node in calls or (isinstance(node, ast.Name) and node.id in names)
        for other in ast.walk(scope)
        if isinstance(other, ast.stmt) and _harmless_answer(other) is None
        for comparison in _own_nodes(other)
        if isinstance(comparison, ast.Compare) and not isinstance(comparison.ops[0], (ast.Is, ast.IsNot))
        for node in ast.walk(comparison)
    )


def _harmless_answer(statement: ast.AST) -> bool | None:
    if isinstance(statement, ast.Assert):
        return True
    if isinstance(statement, ast.If):
        return False if _only_reports(statement.body) and _only_reports(statement.orelse) else None
    value = getattr(statement, "value", None)
    return False if isinstance(value, ast.Call) and _called(value) in ("min", "max") else None


def _only_reports(body: list[ast.stmt]) -> bool:
    """Whether it saves, or does nothing but log and keep the best value."""
    calls = (each for statement in body for each in ast.walk(statement) if isinstance(each, ast.Call))
    return any("save" in _called(call) for call in calls) or all(map(_is_a_report, body))


def _is_a_report(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return all("best" in ast.dump(each) for each in statement.targets)
    call = getattr(statement, "value", None)
    return isinstance(statement, ast.Expr) and isinstance(call, ast.Call) and bool(_REPORTS.match(_called(call)))


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


@functools.lru_cache(maxsize=None)
def _statement_at(file: str, line: int) -> tuple[ast.AST, ast.AST]:
    """With the function or module that it is in. Both are empty where the source is not at hand."""
    found: ast.AST = ast.Pass()
    scope: ast.AST = ast.parse("".join(linecache.getlines(file)))
    for node in ast.walk(scope):  # the outer ones come first
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                scope = node
            if not (isinstance(found, ast.If) and line <= (found.test.end_lineno or 0)):
                found = node
    return found, scope


def _own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Without those of the statements inside it."""
    parts: Iterable[ast.AST] = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr))
    return (node for part in parts for node in ast.walk(part))
