"""Listens to calls of torch's functions, without changing what they do or what torch.compile makes of them."""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any, Callable

from trainbisect_probe.import_hooks import once_imported

# Each is given the call's positional and named arguments. The second also gets its result, or RAISED.
Before = Callable[[Any, Any], None]
After = Callable[[Any, Any, Any], None]
RAISED = object()
_MARK = "_trainbisect_listened"


class Calls:
    def __init__(self, failed: Callable[[str], None]) -> None:
        """`failed` is given the first error of a listener, after which none is told anything."""
        self._failed = failed
        self._has_failed = False
        self._is_tracing: Callable[[], bool] = lambda: False
        self._set_compiler: Callable[[Any], Any] = lambda _compiler: None
        once_imported("torch._dynamo", self._hide_from_compiler)

    def listen(self, owner: Any, name: str, before: Before | None = None, after: After | None = None) -> None:
        """Only where this class or module defines the function itself, and only once."""
        function = vars(owner).get(name)
        if isinstance(function, FunctionType) and id(self) not in getattr(function, _MARK, ()):
            setattr(owner, name, self.listening(function, before, after))

    def listening(self, function: Callable[..., Any], before: Before | None, after: After | None) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if self._is_tracing():  # anything more would break the graph
                return function(*args, **kwargs)
            result = RAISED
            if before is not None:
                self._tell(before, args, kwargs)
            try:
                result = function(*args, **kwargs)
            finally:
                if after is not None:
                    self._tell(after, args, kwargs, result)
            return result

        setattr(wrapper, _MARK, (*getattr(function, _MARK, ()), id(self)))
        return wrapper

    def _tell(self, listener: Callable[..., None], *call: Any) -> None:
        if self._has_failed:
            return
        set_compiler = self._set_compiler
        compiler = set_compiler(None)  # as torch.compiler.disable does, at a fraction of its cost
        try:
            listener(*call)
        except Exception as error:  # it would pass for a crash of the revision
            self._has_failed = True
            self._failed(f"{type(error).__name__}: {error}")
        finally:
            set_compiler(compiler)

    def _hide_from_compiler(self, dynamo: dict[str, Any]) -> None:
        """Where a compiled function leaves its graph to call a wrapper, that would be compiled in its turn."""
        self._tell(self._hide, dynamo)

    def _hide(self, dynamo: dict[str, Any]) -> None:
        torch = sys.modules["torch"]
        self._is_tracing = getattr(getattr(torch, "compiler", None), "is_compiling", None) or dynamo["is_compiling"]
        for function in (self.listening(bool, None, None), Calls._tell):
            dynamo["eval_frame"].skip_code(function.__code__)
        self._set_compiler = torch._C._dynamo.eval_frame.set_eval_frame


def has_compiled() -> bool:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return bool(counters.get("frames") or counters.get("stats"))
