"""Follows a stand-in through a file's source, where `float`, math or numpy make a number of it that cannot be watched.

It goes by names, and takes no notice of the order of statements. So it may find a decision that is none. It loses
the value in a function that another file defines.
"""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Iterable, Iterator
from typing import Dict, Optional, Tuple

from trainbisect_probe.meta.branches import called_name, is_harmless, own_nodes, statement_at

_LIBRARIES = {"math", "np", "numpy", "statistics"}
_PLAIN = {"float", "tensor", "as_tensor", "fmean", *dir(math)}
_KNOWN = {"isnan", "isinf", "isfinite", "len", "isinstance", "keys", "startswith"}  # they owe nothing to the value
_COLLECTING = {"append", "extend", "add", "update", "put"}
_PASSING = {"sum", "min", "max", "abs", "round", "int", "dict", "list", "tuple", "sorted", *_COLLECTING}
_COMPARING = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_Name = Tuple[Optional[ast.AST], str]  # with its function, if it is a local one
_Holders = Dict[_Name, bool]  # those that hold the value, and whether as a plain number


def decisions_on_plain_numbers(frames: Iterable[tuple[str, str, int]]) -> Iterator[tuple[str, frozenset[int]]]:
    """Each file, with its lines that decide on what the first frame reads. The callers count if it is returned."""
    is_plain = False
    for file, _, line in frames:
        lines, returned = _decisions(file, line, is_plain)
        if lines:
            yield file, lines
        if returned is None:
            return
        is_plain = returned


@functools.lru_cache(maxsize=None)
def _decisions(file: str, line: int, is_plain: bool) -> tuple[frozenset[int], bool | None]:
    """With whether the function returns it as a plain number. That is None where it does not return it at all."""
    source, function, module = statement_at(file, line)
    flow = _Flow(module, source, is_plain)
    returned = flow.holders.get((None, function.name)) if isinstance(function, _FUNCTIONS) else None
    return frozenset(flow.decisions()), returned


class _Flow:
    def __init__(self, module: ast.AST, source: ast.AST, is_plain: bool) -> None:
        self.holders: _Holders = {}
        self._line, self._is_plain = getattr(source, "lineno", 0), is_plain
        self._statements = list(_statements(module, None))
        self._parameters = {each.name: each for each in ast.walk(module) if isinstance(each, _FUNCTIONS)}
        known = None
        while known != self.holders:
            known = dict(self.holders)
            for statement, function in self._statements:
                self._pass_on(statement, function)

    def decisions(self) -> Iterator[int]:
        for statement, function in self._statements:
            for node in _deciding_parts(statement):
                if self._held(node, function, statement) and not is_harmless(statement):
                    yield from range(statement.lineno, getattr(node, "end_lineno", 0) + 1)

    def _pass_on(self, statement: ast.stmt, function: ast.AST | None) -> None:
        def hold(names: Iterable[_Name], value: ast.AST | None) -> None:
            if value is not None and (is_plain := self._held(value, function, statement)) is not None:
                self.holders.update({name: is_plain or self.holders.get(name, False) for name in names})

        if isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
            hold([name for each in targets for name in _assigned(each, function)], statement.value)
        elif isinstance(statement, ast.For):
            hold(_assigned(statement.target, function), statement.iter)
        elif isinstance(statement, ast.Return) and isinstance(function, _FUNCTIONS):
            hold([(None, function.name)], statement.value)
        for call in (each for each in own_nodes(statement) if isinstance(each, ast.Call)):
            if isinstance(call.func, ast.Attribute) and call.func.attr in _COLLECTING:
                hold(_assigned(call.func.value, function), call)
            if callee := self._parameters.get(called_name(call)):
                names = [each.arg for each in callee.args.args if each.arg != "self"]
                for name, value in (*zip(names, call.args), *((each.arg or "", each.value) for each in call.keywords)):
                    hold([(callee, name)], value)

    def _held(self, node: ast.AST, function: ast.AST | None, statement: ast.stmt) -> bool | None:
        """None if the expression does not hold the value. Otherwise whether it is a plain number."""
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], _COMPARING):
            return None
        parts = _arguments_passed_on(node) if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        found = [self._held(each, function, statement) for each in parts]
        if isinstance(node, ast.Name):
            found += [self.holders.get((function, node.id)), self.holders.get((None, node.id))]
        elif isinstance(node, ast.Attribute):
            found.append(self.holders.get((None, node.attr)))
        elif isinstance(node, ast.Call) and statement.lineno == self._line and called_name(node) not in _KNOWN:
            found.append(self._is_plain)  # any call of that statement may be the read
        held = [each for each in found if each is not None]
        return (any(held) or _makes_plain(node)) if held else None


def _deciding_parts(statement: ast.stmt) -> Iterator[ast.AST]:
    for node in (statement, *own_nodes(statement)):
        if isinstance(node, (ast.If, ast.While, ast.IfExp)):
            yield node.test
        elif isinstance(node, ast.Compare):
            yield node
        elif isinstance(node, ast.Call) and called_name(node) == "range":
            yield from node.args


def _arguments_passed_on(call: ast.Call) -> list[ast.AST]:
    """A function that is not known to do so is taken not to return what it is given, or all would hold the value."""
    if called_name(call) in _KNOWN:
        return []
    is_passing = _makes_plain(call) or called_name(call) in _PASSING
    return [call.func, *call.args, *call.keywords] if is_passing else [call.func]


def _makes_plain(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    owner = getattr(getattr(node.func, "value", None), "id", "torch" if isinstance(node.func, ast.Name) else "")
    return owner in _LIBRARIES or (owner == "torch" and called_name(node) in _PLAIN)


def _assigned(target: ast.AST, function: ast.AST | None) -> list[_Name]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for each in target.elts for name in _assigned(each, function)]
    if isinstance(target, (ast.Subscript, ast.Starred)):
        return _assigned(target.value, function)
    if isinstance(target, ast.Attribute):
        return [(None, target.attr)]
    return [(function if _is_local(target.id, function) else None, target.id)] if isinstance(target, ast.Name) else []


@functools.lru_cache(maxsize=None)
def _is_local(name: str, function: ast.AST | None) -> bool:
    nodes = list(ast.walk(function)) if function else []
    if any(isinstance(each, (ast.Global, ast.Nonlocal)) and name in each.names for each in nodes):
        return False
    stored = (each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
    return name in stored or any(isinstance(each, ast.arg) and each.arg == name for each in nodes)


def _statements(parent: ast.AST, function: ast.AST | None) -> Iterator[tuple[ast.stmt, ast.AST | None]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            yield node, function
        if not isinstance(node, ast.expr):
            yield from _statements(node, node if isinstance(node, _FUNCTIONS) else function)
