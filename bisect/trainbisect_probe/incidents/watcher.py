"""Reports the warnings that a run prints, and where torch.compile gives up a graph. It only listens."""

from __future__ import annotations

import logging
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.calls import Calls
from trainbisect_probe.ranks import is_first_rank
from trainbisect_probe.wrapping import wrap

_MOST_OF_A_KIND = 200
_MOST_CHARACTERS = 300


def start(_options: Mapping[str, Any], report: Callable[..., None]) -> None:
    if is_first_rank():
        _Incidents(report).listen()


class _Incidents:
    def __init__(self, report: Callable[..., None]) -> None:
        self._report = report
        self._calls = Calls(lambda _error: None)
        self._told: dict[str, set[tuple[object, ...]]] = {}

    def listen(self) -> None:
        self._calls.listen(logging.Logger, "callHandlers", self._logged)
        self._calls.listen(warnings, "_showwarnmsg", self._warned)
        once_imported("torch._dynamo", self._listen_to_compiler)

    def _logged(self, args: Any, _named: Any) -> None:
        record = args[1]
        # The compiler's own log tells of the same graph breaks.
        if record.levelno >= logging.WARNING and not record.name.startswith("torch._dynamo"):
            self._tell("warning", record.getMessage(), _calling_stack())

    def _warned(self, args: Any, _named: Any) -> None:
        self._tell("warning", f"{args[0].category.__name__}: {args[0].message}", _calling_stack())

    def _listen_to_compiler(self, dynamo: dict[str, Any]) -> None:
        wrap([getattr(dynamo.get("output_graph"), "GraphCompileReason", None)], "__init__", self._end_graph)
        wrap([dynamo.get("convert_frame")], "_compile", self._compile)
        at_end(lambda: self._tell_recompilations(getattr(dynamo.get("utils"), "guard_failures", {})))

    def _end_graph(self, initialise: Callable[..., None], why: Any, *args: Any, **kwargs: Any) -> None:
        initialise(why, *args, **kwargs)
        if getattr(why, "graph_break", why.reason != "return_value"):
            self._broke(why.reason, why.user_stack)

    def _compile(self, compile_frame: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Where a graph cannot be resumed, as inside a loop, the whole function is given up."""
        try:
            return compile_frame(*args, **kwargs)
        except Exception as error:
            self._broke(str(getattr(error, "msg", error)), getattr(error, "real_stack", None) or ())
            raise

    def _broke(self, reason: str, frames: Iterable[Any]) -> None:
        if stack := [(each.filename, each.name, each.lineno or 0) for each in frames]:
            self._tell("graph-break", reason.strip().partition("\n")[0], stack)

    def _tell_recompilations(self, failed_guards: Mapping[Any, Any]) -> None:
        for code, reasons in failed_guards.items():
            first = str(getattr(reasons[0], "reason", reasons[0])).strip().partition("\n")[0]
            reason = re.sub(r"^\d+/\d+: |\s+#.*", "", first)
            self._tell("recompilation", reason, [(code.co_filename, code.co_name, code.co_firstlineno)])

    def _tell(self, what: str, text: str, stack: list[tuple[str, str, int]]) -> None:
        text = " ".join(text.split())[:_MOST_CHARACTERS]
        told, key = self._told.setdefault(what, set()), (re.sub(r"\d+", "", text), *stack[-1:])
        if key not in told and len(told) < _MOST_OF_A_KIND:
            told.add(key)
            self._report("incident", what=what, text=text, stack=stack)


def _calling_stack() -> list[tuple[str, str, int]]:
    frames = traceback.walk_stack(sys._getframe())
    return [(frame.f_code.co_filename, frame.f_code.co_name, line or 0) for frame, line in frames][::-1]
