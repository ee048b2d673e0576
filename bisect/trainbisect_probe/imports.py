"""Makes the packages under test come from the revision, and reports where they did come from."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

from trainbisect_probe.bytecode import ContentLoader
from trainbisect_probe.ending import at_end


class ReportingLoader(ContentLoader):
    """Being found is not being imported: libraries look for many optional packages that they never load."""

    def __init__(self, fullname: str, path: str, folder: str, report: Callable[[str, str], None]) -> None:
        super().__init__(fullname, path, folder)
        self.report = report

    def get_code(self, fullname: str) -> CodeType:
        self.report(fullname, self.path)
        return super().get_code(fullname)

    def __reduce__(self) -> tuple[object, ...]:
        """dill and cloudpickle may pickle a module with its loader, and `datasets` takes that for a fingerprint."""
        return ContentLoader, (self.name, self.path, self.folder)


class RevisionFinder:
    """PYTHONPATH is not enough: the script's own folder and editable installs both come before it."""

    def __init__(self, packages: list[str], roots: list[str], bytecode: str, report: Callable[..., None]) -> None:
        self.packages = frozenset(packages)
        self.roots = roots
        self.bytecode = bytecode
        self.report = report

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.packages:
            return None
        spec = PathFinder.find_spec(name, self.roots if path is None else path, target)
        if spec is None:
            return None
        if type(spec.loader) is SourceFileLoader and spec.origin:
            loader = ContentLoader if path is not None else partial(ReportingLoader, report=self._report)
            spec.loader = loader(name, spec.origin, self.bytecode)
        elif path is None:
            self._report(name, spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
            if spec.origin is None:  # a namespace package, which other distributions may add to
                return None
        return spec

    def report_loaded(self) -> None:
        """Report packages that did not come through this finder, such as those imported before it."""
        for name in self.packages & sys.modules.keys():
            if file := getattr(sys.modules[name], "__dict__", {}).get("__file__"):
                self._report(name, file)

    def _report(self, name: str, file: str) -> None:
        self.report("import", package=name, file=file, python=sys.executable, rank=os.environ.get("RANK"))


class AbsenceFinder:
    """Keeps the user's working tree from supplying a package that the revision lacks."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name not in self.names or name in getattr(sys, "stdlib_module_names", ()):
            return
        spec = PathFinder.find_spec(name)
        # A module that a project once carried may have become a real dependency.
        if spec is None or "-packages" not in str(spec.origin or spec.submodule_search_locations):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def withhold(names: list[str]) -> None:
    if names:
        sys.meta_path.insert(0, AbsenceFinder(names))


def pin(packages: list[str], roots: list[str], bytecode: str, report: Callable[..., None]) -> None:
    finder = RevisionFinder(packages, roots, bytecode, report)
    sys.meta_path.insert(0, finder)
    finder.report_loaded()
    at_end(finder.report_loaded)


def unpin(package: str) -> None:
    """For a package that the revision has too, but that is held fixed on purpose, as a benchmark suite is."""
    for finder in sys.meta_path:
        if isinstance(finder, RevisionFinder):
            finder.packages -= {package}
