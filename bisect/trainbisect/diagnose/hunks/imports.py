"""Checks, without running it, that the culprit's code still compiles and finds its names once some hunks are undone."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from trainbisect.diagnose.hunks.diff import Content, DiffHunk, by_file, undone
from trainbisect.diagnose.hunks.outline import Outlines

_Hunks = frozenset[DiffHunk]


@dataclass(frozen=True)
class _Module:
    broken_at: int | None = None  # the line of a syntax error
    bound: frozenset[str] = frozenset()  # at its top level
    unbound: frozenset[tuple[str, str]] = frozenset()  # each with the function that uses it
    imports: frozenset[tuple[int, str, str]] = frozenset()  # the dots, the module and the name


class ImportCheck:
    """It counts only faults that neither the culprit nor its parent has."""

    def __init__(self, hunks: Sequence[DiffHunk], roots: Sequence[str], outlines: Outlines) -> None:
        """`hunks` are those of the files that the workload loads. Modules are imported from the folders in `roots`."""
        self._files: Mapping[str, list[DiffHunk]] = by_file(hunk for hunk in hunks if hunk.path.endswith(".py"))
        self._roots, self._outlines = roots, outlines
        self._read, self._ends = cache(self._with_undone), cache(self._read_ends)

    def lacking(self, hunks: _Hunks) -> set[DiffHunk]:
        """Further hunks to undo, for the faults that these leave. Those may need more in their turn."""
        found: set[DiffHunk] = set()
        for path in self._files.keys() & {hunk.path for hunk in hunks}:
            if (module := self._module(path, hunks)) and module.broken_at is not None:
                found.update(self._nearest(path, module.broken_at, hunks))
            elif module:
                found.update(self._for_names(path, module, hunks), self._for_imports(path, module, hunks))
        return found - hunks

    def _module(self, path: str, hunks: Collection[DiffHunk]) -> _Module | None:
        return self._read(path, tuple(hunk for hunk in self._files[path] if hunk in hunks))

    def _with_undone(self, path: str, its_own: Sequence[DiffHunk]) -> _Module | None:
        content = undone(its_own) if its_own else self._files[path][0].new
        return _read(content) if content else None

    def _read_ends(self, path: str) -> list[_Module]:
        return [self._module(path, hunks) or _Module() for hunks in (set(self._files[path]), ())]

    def _nearest(self, path: str, line: int, hunks: _Hunks) -> list[DiffHunk]:
        if any(end.broken_at is not None for end in self._ends(path)):  # it is for a newer Python than the tool's
            return []
        shift, distances = 0, {}
        for hunk in self._files[path]:
            if hunk in hunks:
                shift += sum(len(block.old) - len(block.new) for block in hunk.changes)
            else:
                distances[hunk] = abs(hunk.line + shift - line)
        return sorted(distances, key=distances.__getitem__)[:1]

    def _for_names(self, path: str, module: _Module, hunks: _Hunks) -> Iterator[DiffHunk]:
        """Bring back what bound the name, or else take away its new uses."""
        others = {hunk: self._outlines.sides(hunk) for hunk in self._files[path] if hunk not in hunks}
        for function, name in module.unbound.difference(*(end.unbound for end in self._ends(path))):
            near = [hunk for hunk in others if function in _last_names(self._outlines.functions(hunk))]
            local = [hunk for hunk in near if name in others[hunk][0].bound]
            users = [hunk for hunk in near or others if name in others[hunk][1].names]
            yield from local or (self._binders(path, name, hunks) if name in self._ends(path)[0].bound else users)

    def _for_imports(self, path: str, module: _Module, hunks: _Hunks) -> Iterator[DiffHunk]:
        for dots, source, name in module.imports - self._ends(path)[1].imports:
            for target, wanted in (
                *self._files_of(path, dots, f"{source}.{name}", ""),
                *self._files_of(path, dots, source, name),
            ):
                if (imported := self._module(target, hunks)) is None:
                    yield from self._files[target]
                elif wanted in self._ends(target)[0].bound and wanted not in imported.bound:
                    yield from self._binders(target, wanted, hunks)

    def _binders(self, path: str, name: str, hunks: _Hunks) -> list[DiffHunk]:
        """Those that removed a name from a module's top level."""
        sides = {hunk: self._outlines.sides(hunk)[0] for hunk in self._files[path] if hunk not in hunks}
        found = [hunk for hunk, old in sides.items() if name in old.bound]
        return [hunk for hunk in found if name in sides[hunk].defined or not sides[hunk].functions] or found

    def _files_of(self, importer: str, dots: int, module: str, name: str) -> Iterator[tuple[str, str]]:
        starts = PurePosixPath(importer).parents[dots - 1 : dots] if dots else map(PurePosixPath, self._roots)
        for start in starts:
            base = start.joinpath(*module.split("."))
            yield from ((file, name) for file in (f"{base}.py", f"{base}/__init__.py") if file in self._files)


def _last_names(functions: Collection[str]) -> set[str]:
    return {part for name in functions for part in name.split(".")}


def _read(content: Content) -> _Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the revision's escape sequences
            tree, top = ast.parse(content.data), symtable.symtable(content.data, "", "exec")  # type: ignore[arg-type]
    except (SyntaxError, ValueError, RecursionError) as error:
        return _Module(broken_at=getattr(error, "lineno", None) or 1)
    symbols = [(function, symbol) for function, scope in _scopes(top, "") for symbol in scope.get_symbols()]
    shared = [(function, each) for function, each in symbols if each.is_global()]
    bound = {each.get_name() for _, each in shared if each.is_assigned() or each.is_imported()}
    used = {(function, each.get_name()) for function, each in shared if each.is_referenced()}
    unbound = {(function, name) for function, name in used if name not in bound and not hasattr(builtins, name)}
    return _Module(None, frozenset(bound), frozenset(unbound), frozenset(_imports(tree)))


def _scopes(scope: symtable.SymbolTable, function: str) -> Iterator[tuple[str, symtable.SymbolTable]]:
    """Each with the name of the outermost function that it lies in."""
    yield function, scope
    for inner in scope.get_children():
        yield from _scopes(inner, function or (inner.get_name() if isinstance(inner, symtable.Function) else ""))


def _imports(tree: ast.AST) -> Iterator[tuple[int, str, str]]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.level, node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((0, alias.name, "") for alias in node.names)
        elif not isinstance(node, ast.expr):
            yield from _imports(node)
