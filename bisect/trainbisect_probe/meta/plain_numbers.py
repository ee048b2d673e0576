"""Follows a stand-in through the source, where `float`, math or numpy make a number of it that cannot be watched.

It goes by names, and takes no notice of the order of statements. So it may find a decision that is none. Another
file is read once a run is seen to hand the value to one of its functions.
"""

from __future__ import annotations

import ast
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Optional, Tuple, Union

from trainbisect_probe.meta.branches import called_name, is_harmless, own_nodes, reports, statement_at

_LIBRARIES = {"math", "np", "numpy", "statistics"}
_PLAIN = {"float", "tensor", "as_tensor", "fmean", *dir(math)}
_KNOWN = {"isnan", "isinf", "isfinite", "len", "isinstance", "keys", "startswith"}  # they owe nothing to the value
_COLLECTING = {"append", "extend", "add", "update", "put"}
_BUILT_IN = {"sum", "min", "max", "abs", "round", "int", "dict", "list", "tuple", "sorted"}
_COMPARING = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_Function = Union[ast.FunctionDef, ast.AsyncFunctionDef]
_Name = Tuple[Optional[ast.AST], str]  # with its function or module. All files share attributes and functions


class _Scope(NamedTuple):
    file: str
    module: ast.AST
    function: _Function | None

    def variable(self, name: str) -> _Name:
        return (self.function if _is_local(name, self.function) else self.module), name


class Flow:
    def __init__(self) -> None:
        self.deciding: dict[str, set[int]] = {}  # the lines of each file that decide on a plain number
        self.handing_on: dict[tuple[str, int], ast.stmt] = {}  # by file and line. They give it to a function
        self._holders: dict[_Name, bool] = {}  # those that hold the value, and whether as a plain number
        self._reads: dict[tuple[str, int], bool] = {}  # likewise, for statements by their first line
        self._statements: dict[ast.stmt, _Scope] = {}
        self._functions: dict[tuple[str, str], list[_Function]] = {}  # by file and name
        self._entered: dict[ast.Call, set[_Function]] = {}  # as the run has shown

    def read(self, frames: Iterable[tuple[str, str, int]]) -> None:
        """The first frame reads a value. Its callers get it, as far as it is returned."""
        is_plain: bool | None = False
        for file, _, line in frames:
            if is_plain is None:
                return
            statement, function, _ = statement_at(file, line)
            place = file, getattr(statement, "lineno", 0)
            if self._reads.get(place) not in (is_plain, True):
                self._reads[place] = is_plain
                self._settle(file)
            is_plain = self._holders.get((None, function.name)) if isinstance(function, _FUNCTIONS) else None

    def enter(self, caller: tuple[str, int], file: str, name: str, first_line: int) -> None:
        """A line of `handing_on` calls that function. The line may know it by another name, or call an object."""
        statement = self.handing_on[caller]
        calls = [each for each in _calls(statement) if called_name(each) == name] or _calls(statement)
        if giving := [each for each in calls if self._hands_on(each, statement)]:
            self._add(file)
            # A function's code begins at its first decorator.
            later = (each for each in self._functions.get((file, name), ()) if each.lineno >= first_line)
            callee = min(later, key=lambda each: each.lineno, default=None)
            if callee and any(callee not in self._entered.get(call, ()) for call in giving):
                self._entered.update({call: {callee, *self._entered.get(call, ())} for call in giving})
                self._settle(file)

    def _add(self, file: str) -> None:
        if file not in self.deciding:
            self.deciding[file], module = set(), statement_at(file, 0)[2]
            self._statements.update(_statements(module, _Scope(file, module, None)))
            for function in (each for each in ast.walk(module) if isinstance(each, _FUNCTIONS)):
                self._functions.setdefault((file, function.name), []).append(function)

    def _settle(self, file: str) -> None:
        self._add(file)
        known = None
        while known != self._holders:
            known = dict(self._holders)
            for statement in self._statements:
                self._pass_on(statement)
        self.handing_on = {}
        for statement, scope in self._statements.items():
            for node in _deciding_parts(statement):
                if self._held(node, statement) and not is_harmless(statement):
                    self.deciding[scope.file].update(_lines(statement, node))
            for call in _calls(statement):
                if self._hands_on(call, statement):
                    self.handing_on.update({(scope.file, line): statement for line in _lines(statement, call)})

    def _callees(self, call: ast.Call, statement: ast.stmt) -> list[_Function]:
        named = self._functions.get((self._statements[statement].file, called_name(call)), ())
        return [*self._entered.get(call, ()), *named]

    def _hands_on(self, call: ast.Call, statement: ast.stmt) -> bool:
        if called_name(call) in _KNOWN | _BUILT_IN or _makes_plain(call) or reports(call):
            return False
        return any(self._held(each, statement) is not None for each in (*call.args, *call.keywords))

    def _pass_on(self, statement: ast.stmt) -> None:
        def hold(names: Iterable[_Name], value: ast.AST | None) -> None:
            if value is not None and (is_plain := self._held(value, statement)) is not None:
                self._holders.update({name: is_plain or self._holders.get(name, False) for name in names})

        scope = self._statements[statement]
        if isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
            hold([name for each in targets for name in _assigned(each, scope)], statement.value)
        elif isinstance(statement, ast.For):
            hold(_assigned(statement.target, scope), statement.iter)
        elif isinstance(statement, ast.Return) and scope.function:
            hold([(None, scope.function.name)], statement.value)
        for call in _calls(statement):
            if isinstance(call.func, ast.Attribute) and call.func.attr in _COLLECTING:
                hold(_assigned(call.func.value, scope), call)
            for callee in self._callees(call, statement):
                for name, value in _bound(callee.args, call):
                    hold([(callee, name)], value)

    def _held(self, node: ast.AST, statement: ast.stmt) -> bool | None:
        """None if the expression does not hold the value. Otherwise whether it is a plain number."""
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], _COMPARING):
            return None
        scope = self._statements[statement]
        parts = _arguments_passed_on(node) if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        found = [self._held(each, statement) for each in parts]
        if isinstance(node, ast.Name):
            found.append(self._holders.get(scope.variable(node.id)))
        elif isinstance(node, ast.Attribute):
            found.append(self._holders.get((None, node.attr)))
        elif isinstance(node, ast.Call) and called_name(node) not in _KNOWN:
            names = [called_name(node), *(each.name for each in self._entered.get(node, ()))]
            found += [self._holders.get((None, name)) for name in names]
            found.append(self._reads.get((scope.file, statement.lineno)))  # any call of that statement may be the read
        held = [each for each in found if each is not None]
        return (any(held) or _makes_plain(node)) if held else None


@functools.lru_cache(maxsize=None)
def _calls(statement: ast.stmt) -> list[ast.Call]:
    return [each for each in own_nodes(statement) if isinstance(each, ast.Call)]


def _bound(parameters: ast.arguments, call: ast.Call) -> Iterator[tuple[str, ast.AST]]:
    """Each argument, with the name of the parameter that gets it."""
    names = [each.arg for each in (*parameters.posonlyargs, *parameters.args) if each.arg not in ("self", "cls")]
    rest, others = (each.arg if each else "" for each in (parameters.vararg, parameters.kwarg))
    yield from zip(itertools.chain(names, itertools.repeat(rest)), call.args)
    known = {*names, *(each.arg for each in parameters.kwonlyargs)}
    yield from ((each.arg if each.arg and each.arg in known else others, each.value) for each in call.keywords)


def _lines(statement: ast.stmt, part: ast.AST) -> range:
    return range(statement.lineno, getattr(part, "end_lineno", 0) + 1)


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
    is_passing = _makes_plain(call) or called_name(call) in _BUILT_IN | _COLLECTING
    return [call.func, *call.args, *call.keywords] if is_passing else [call.func]


def _makes_plain(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    owner = getattr(getattr(node.func, "value", None), "id", "torch" if isinstance(node.func, ast.Name) else "")
    return owner in _LIBRARIES or (owner == "torch" and called_name(node) in _PLAIN)


def _assigned(target: ast.AST, scope: _Scope) -> list[_Name]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for each in target.elts for name in _assigned(each, scope)]
    if isinstance(target, (ast.Subscript, ast.Starred)):
        return _assigned(target.value, scope)
    if isinstance(target, ast.Attribute):
        return [(None, target.attr)]
    return [scope.variable(target.id)] if isinstance(target, ast.Name) else []


@functools.lru_cache(maxsize=None)
def _is_local(name: str, function: ast.AST | None) -> bool:
    nodes = list(ast.walk(function)) if function else []
    if any(isinstance(each, (ast.Global, ast.Nonlocal)) and name in each.names for each in nodes):
        return False
    stored = (each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
    return name in stored or any(isinstance(each, ast.arg) and each.arg == name for each in nodes)


def _statements(parent: ast.AST, scope: _Scope) -> Iterator[tuple[ast.stmt, _Scope]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            yield node, scope
        if not isinstance(node, ast.expr):
            yield from _statements(node, scope._replace(function=node) if isinstance(node, _FUNCTIONS) else scope)
