"""Acts when the script imports a library. Importing it any sooner could change what the script does."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ContextManager


class _Finder:
    """One for all hooks, since Python asks every finder about every module."""

    def __init__(self) -> None:
        self.contexts: dict[str, list[Callable[[str], ContextManager[object]]]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.contexts:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        # Only a loader that belongs to this one module can be changed without touching the others.
        if getattr(loader, "name", None) == name:
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                with contextlib.ExitStack() as stack:
                    for context in reversed(self.contexts[name]):  # so that they end in the order in which they came
                        stack.enter_context(context(name))
                    execute(module)

            loader.exec_module = exec_module
        return spec


_FINDER = _Finder()


def while_importing(names: Iterable[str], context: Callable[[str], ContextManager[object]]) -> None:
    """Run each of these modules inside `context(name)`, if it is imported from now on.

    To change a library, use `once_imported`: a process that was forked warm never imports what it has already.
    """
    for name in names:
        _FINDER.contexts.setdefault(name, []).append(context)
    sys.meta_path[:] = [_FINDER, *(finder for finder in sys.meta_path if finder is not _FINDER)]


def once_imported(name: str, act: Callable[[dict[str, Any]], None]) -> None:
    """Call `act` with what the module defines. A process that was forked warm may have it already."""

    @contextlib.contextmanager
    def afterwards(_name: str) -> Iterator[None]:
        yield
        act(vars(sys.modules[name]))

    if name in sys.modules:
        act(vars(sys.modules[name]))
    else:
        while_importing([name], afterwards)
