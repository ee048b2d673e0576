"""The functions of a Python file."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """Its lines are counted from 1, and both ends are included."""

    name: str  # such as Trainer.train
    first: int  # that of its first decorator
    body: int
    last: int


def parsed(source: bytes) -> ast.Module | None:
    """None for broken code, and for code that was written for a newer Python than the tool's."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the revision's escape sequences
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def functions_in(parent: ast.AST | None, prefix: str = "") -> Iterator[Function]:
    """Each comes before those inside it."""
    for node in ast.iter_child_nodes(parent) if parent else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            yield Function(prefix + node.name, first, node.body[0].lineno, node.end_lineno or node.lineno)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from functions_in(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from functions_in(node, prefix)
