"""Lists a suite's benchmarks from its source, and finds the one that a name means.

Nothing is imported: that takes an environment and a revision, and some suites download data as they load.
"""

import ast
import difflib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted

_KIND = re.compile(r"(timeraw|time|peakmem|mem|track)_.|(Timeraw|Time|PeakMem|Mem|Track)[A-Z_].")
_MOST_SHOWN = 8

_Modules = Mapping[str, ast.Module]


@dataclass(frozen=True)
class BenchmarkName:
    full: str  # as in asv's results. It is the module and the attributes, unless `benchmark_name` gives another
    module: str
    attributes: tuple[str, ...]  # a function, or a class and its method

    @property
    def function(self) -> str:
        return self.full.rpartition(".")[2]

    @property
    def kind(self) -> str:
        """time, timeraw, mem, peakmem or track. Empty for what is no benchmark."""
        match = _KIND.match(self.function)
        return (match[1] or match[2]).lower() if match else ""


@dataclass(frozen=True)
class SuiteIndex:
    modules: tuple[str, ...]
    benchmarks: tuple[BenchmarkName, ...]

    def find(self, text: str) -> BenchmarkName:
        """By its full name, or by the end of it."""
        exact = [each for each in self.benchmarks if each.full == text]
        matches = exact or [each for each in self.benchmarks if each.full.endswith(f".{text}")]
        if len(matches) > 1 and not exact:
            names = [each.full for each in matches]
            cause = f"{text} is the name of {counted(len(names), 'benchmark')}"
            raise SetupError(cause, *_lines(names), next_step=f"--asv {names[0]}")
        if found := next(iter(matches), None) or self._made_at_import(text):
            return found
        if not self.benchmarks:
            raise SetupError(
                f"no benchmark was seen in the asv suite, and none is named {text!r}",
                next_step="check benchmark_dir in asv.conf.json, or give the full name: --asv MODULE.CLASS.FUNCTION",
            )
        nearest = self.nearest(text)
        raise SetupError(
            f"the asv suite has no benchmark named {text!r}; the nearest are",
            *_lines(nearest),
            next_step=f"--asv {nearest[0]}",
        )

    def nearest(self, text: str) -> list[str]:
        """The names that hold the text, as asv's --bench would find them; or else those that are most like it."""

        def likeness(name: str) -> float:
            ending = ".".join(name.split(".")[-1 - text.count(".") :])
            return difflib.SequenceMatcher(None, text, ending).ratio()

        names = [each.full for each in self.benchmarks]
        return [name for name in names if text.lower() in name.lower()] or sorted(names, key=likeness, reverse=True)[:5]

    def _made_at_import(self, text: str) -> BenchmarkName | None:
        """The source does not show a benchmark that a loop or a decorator makes. A run tells whether it exists."""
        parts = text.split(".")
        for count in (1, 2):
            name = BenchmarkName(text, ".".join(parts[:-count]), tuple(parts[-count:]))
            if name.module and name.module in self.modules and name.kind and all(map(str.isidentifier, parts)):
                return name
        return None


def index_of(folder: Path) -> SuiteIndex:
    modules = {_module_name(file.relative_to(folder)): _parsed(file) for file in _python_files(folder)}
    found = (name for module in modules for name in _benchmarks_in(module, modules) if name.kind)
    return SuiteIndex(tuple(modules), tuple(dict.fromkeys(found)))


def _python_files(folder: Path) -> Iterator[Path]:
    yield from sorted(file for file in folder.glob("*.py") if file.is_file() and not file.name.startswith("."))
    for marker in sorted(folder.glob("*/__init__.py")):
        if not folder.resolve().is_relative_to(marker.parent.resolve()):  # a link that leads back
            yield from _python_files(marker.parent)


def _module_name(path: Path) -> str:
    return ".".join(part for part in path.with_suffix("").parts if part != "__init__")


def _parsed(file: Path) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the suite's escape sequences
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):  # it may be written for a newer Python
        return ast.Module([], [])


def _benchmarks_in(module: str, modules: _Modules) -> Iterator[BenchmarkName]:
    def named(attributes: tuple[str, ...], renamed: str | None) -> BenchmarkName:
        return BenchmarkName(renamed or ".".join(filter(None, [module, *attributes])), module, attributes)

    for function, renamed in _functions(modules[module]).items():
        if not function.startswith("_"):
            yield named((function,), renamed)
    for node in _classes(modules[module]):
        if not node.name.startswith("_"):
            yield from (named((node.name, name), other) for name, other in _methods(node, module, modules).items())


def _methods(
    node: ast.ClassDef, module: str, modules: _Modules, below: Sequence[ast.AST] = ()
) -> dict[str, str | None]:
    """With those that it inherits from the suite's other classes, which are known by their names alone."""
    methods: dict[str, str | None] = {}
    for base in node.bases:
        name = ast.unparse(base).rpartition(".")[2]
        classes = ((home, each) for home in (module, *modules) for each in _classes(modules[home]))
        for home, parent in classes:
            if parent.name == name and parent not in (node, *below):
                methods |= _methods(parent, home, modules, (node, *below))
                break
    return methods | _functions(node)


def _classes(scope: ast.Module) -> Iterator[ast.ClassDef]:
    return (node for node in _statements(scope) if isinstance(node, ast.ClassDef))


def _functions(scope: ast.Module | ast.ClassDef) -> dict[str, str | None]:
    """Each with its `benchmark_name`, if it has one."""
    found: dict[str, str | None] = {}
    for node in _statements(scope):
        match node:
            case ast.FunctionDef(name):
                found[name] = None
            case ast.Assign([ast.Attribute(ast.Name(name), "benchmark_name")], ast.Constant(str(renamed))):
                found[name] = renamed
    return found


def _statements(scope: ast.AST) -> Iterator[ast.AST]:
    """Also those under `if`, `try` and `with`."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _statements(node)
        else:
            yield node


def _lines(names: Sequence[str]) -> list[str]:
    return [*names[:_MOST_SHOWN], *[f"and {len(names) - _MOST_SHOWN} more"] * (len(names) > _MOST_SHOWN)]
