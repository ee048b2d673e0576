"""Recognises the code that loads a file if it exists, and otherwise computes and saves it.

A file that the user's own run left, outside the tool, can be told from a data set in no other way.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_SAVES = re.compile(r"dump|save\w*|to_\w+|write_\w+|tofile")
_TESTS = ("exists", "isfile", "isdir", "is_file", "is_dir")
_FETCHES = re.compile(r"download|urlopen|urlretrieve|requests|httpx|fetch", re.IGNORECASE)


def cache_lines(script: str) -> set[int]:
    """The lines that test for a file, or try to load it, where the code saves that same file if it is not there."""
    try:
        tree = ast.parse(Path(script).read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return set()
    bodies = (body for node in ast.walk(tree) for _, body in ast.iter_fields(node) if isinstance(body, list))
    return {line for body in bodies for at, node in enumerate(body) for line in _lines(node, body, at)}


def _lines(node: object, siblings: Sequence[ast.AST], at: int) -> Iterator[int]:
    if isinstance(node, ast.If):
        asking = [call for call in _calls([node.test]) if _name(call) in _TESTS]
        otherwise: list[ast.AST] = [*node.body, *node.orelse]
    elif isinstance(node, ast.Try):
        asking, otherwise = _calls(node.body), [*node.handlers]
    else:
        return
    if not asking:
        return
    if any(isinstance(each, ast.Return) for statement in node.body for each in ast.walk(statement)):
        otherwise += siblings[at + 1 :]
    calls = _calls(otherwise)
    if any(_FETCHES.search(ast.unparse(call.func)) for call in calls):
        return
    saved = {path for call in calls if _saves(call) for path in _paths(call, call.args[:2])}
    for call in asking:
        if not saved.isdisjoint(_paths(call, call.args[:1])):
            yield from range(call.lineno, (call.end_lineno or call.lineno) + 1)


def _calls(nodes: Sequence[ast.AST]) -> list[ast.Call]:
    return [each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call)]


def _name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _saves(call: ast.Call) -> bool:
    if _name(call) != "open":
        return _SAVES.fullmatch(_name(call)) is not None
    return any(
        re.fullmatch(r"'[wx][bt+]*'", ast.unparse(each)) for each in [*call.args, *(k.value for k in call.keywords)]
    )


def _paths(call: ast.Call, arguments: Sequence[ast.expr]) -> list[str]:
    """The expressions that may be the file's path. For a method of Path, that is the object."""
    is_method = re.fullmatch(r"(?:read|write)_(?:text|bytes)|open|exists|is_file|is_dir", _name(call))
    owner = [ast.unparse(call.func.value)] if is_method and isinstance(call.func, ast.Attribute) else []
    return [path for path in (*owner, *map(ast.unparse, arguments)) if path not in ("os.path", "gzip", "io")]
