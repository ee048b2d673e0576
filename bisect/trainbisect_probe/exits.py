"""Reports how a Python process ends, since a shell may lose its exit status, as it does behind `| tee`."""

from __future__ import annotations

import functools
import os
import stat
import sys
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end


def start(options: Mapping[str, object], report: Callable[..., None]) -> None:
    pid = os.getpid()
    if os.getsid(0) == pid:  # the command itself, whose status the tool gets, or a launcher's rank
        return
    program = next(iter(getattr(sys, "argv", [])), "")
    words = getattr(sys, "orig_argv", [])
    name = words[-len(sys.argv)] if program == "-m" and len(words) >= len(sys.argv) else program
    report("started", parent=os.getppid(), program=program, name=name, is_piped=_is_piped())
    statuses: list[object] = [0]

    def tell() -> None:
        if os.getpid() == pid:
            error = _uncaught()
            status = statuses[-1] if isinstance(statuses[-1], int) else int(statuses[-1] is not None)
            report("exited", status=status or int(error is not None), traceback=_text(error))

    def noting(leave: Callable[..., Any], is_abrupt: bool) -> Callable[..., Any]:
        @functools.wraps(leave)
        def wrapper(*status: Any, **named: Any) -> Any:
            statuses.append(next(iter([*status, *named.values()]), 0))
            if is_abrupt:
                tell()
            return leave(*status, **named)

        return wrapper

    sys.exit, os._exit = noting(sys.exit, False), noting(os._exit, True)
    at_end(tell)


def _is_piped() -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(1).st_mode)
    except OSError:
        return False


def _uncaught() -> BaseException | None:
    """Python keeps the last error that it printed, which a compiled library may have had it do in passing."""
    error: BaseException | None = getattr(sys, "last_value", None)
    if error is None or error.__traceback__ is None:
        return error if isinstance(error, SyntaxError) else None
    outermost = error.__traceback__.tb_frame
    return error if outermost.f_back is None else None


def _text(error: BaseException | None) -> str:
    if error is None:
        return ""
    import traceback

    return "".join(traceback.format_exception(type(error), error, error.__traceback__))[-(2**14) :]
