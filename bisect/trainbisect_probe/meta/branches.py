"""Reads the statement that asks for a value, to tell whether the answer could change what a step costs."""

from __future__ import annotations

import ast
import functools
import linecache
import re
from collections.abc import Iterable, Iterator

# A branch is harmless only if it calls nothing but these, and assigns to no other names than these.
_REPORTS = re.compile(r"print|write|log(?:ger|ging)?\b|warn|info\b|debug\b|error\b|set_(?:postfix|description)")
_SAVES = re.compile(r"save|state_dict|(?:dump|open|join|makedirs|mkdir|deepcopy|format|item|str|float|int|round|len)\b")
_KEPT_NAMES = re.compile(r"best|checkpoint|ckpt|path")


def harmless_answer(file: str, line: int) -> bool | None:
    """For a comparison in that line. None where either answer might change the work."""
    return _harmless_answer(statement_at(file, line)[0])


def only_reports_a_number(file: str, line: int) -> bool:
    """For a conversion to an integer in that line, which might otherwise become a size or the length of a loop."""
    statement = statement_at(file, line)[0]
    return (
        isinstance(statement, ast.AugAssign) or _only_reports([statement]) or any(map(_formats, own_nodes(statement)))
    )


def is_harmless(statement: ast.AST) -> bool:
    return _harmless_answer(statement) is not None


def _harmless_answer(statement: ast.AST) -> bool | None:
    is_negated = isinstance(getattr(getattr(statement, "test", None), "op", None), ast.Not)
    if isinstance(statement, ast.Assert):
        return not is_negated
    if isinstance(statement, ast.If):
        raises = isinstance(statement.body[-1], ast.Raise) and not statement.orelse
        return is_negated if raises or _only_reports([*statement.body, *statement.orelse]) else None
    return False if _only_reports([statement]) else None


def _only_reports(body: Iterable[ast.AST]) -> bool:
    """Whether it does nothing but log, save and keep the best value."""
    for statement in body:
        calls = [called_name(each) for each in own_nodes(statement) if isinstance(each, ast.Call)]
        if not all(_REPORTS.match(name) or _SAVES.match(name) or name in ("min", "max") for name in calls):
            return False
        if isinstance(statement, ast.Assign):
            is_allowed = all(_KEPT_NAMES.search(ast.dump(each)) for each in statement.targets)
        elif isinstance(statement, (ast.If, ast.With)):
            is_allowed = _only_reports([*statement.body, *getattr(statement, "orelse", ())])
        else:
            is_allowed = isinstance(statement, ast.Expr) and bool(calls)
        if not is_allowed:
            return False
    return True


def _formats(node: ast.AST) -> bool:
    left = getattr(node, "left", None)
    return isinstance(getattr(node, "op", None), ast.Mod) and isinstance(getattr(left, "value", None), str)


def reports(call: ast.Call) -> bool:
    return bool(_REPORTS.match(called_name(call)))


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


@functools.lru_cache(maxsize=None)
def statement_at(file: str, line: int) -> tuple[ast.AST, ast.AST, ast.AST]:
    """With the function or module that it is in, and the module. All are empty where the source is not at hand."""
    found: ast.AST = ast.Pass()
    scope: ast.AST = _module(file)
    for node in ast.walk(scope):  # the outer ones come first
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                scope = node
            if found is scope or all(getattr(each, "end_lineno", 0) < line for each in own_nodes(found)):
                found = node
    return found, scope, _module(file)


@functools.lru_cache(maxsize=None)
def _module(file: str) -> ast.AST:
    return ast.parse("".join(linecache.getlines(file)))


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Without those of the statements inside it."""
    parts = (each for each in ast.iter_child_nodes(statement) if not isinstance(each, ast.stmt))
    return (node for part in parts for node in ast.walk(part))
