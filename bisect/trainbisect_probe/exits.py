"""Reports how a Python process ends, since a shell may lose its exit status, as it does behind `| tee`."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import stat
import sys
import zlib
from collections.abc import Callable, Mapping
from typing import Any


def start(options: Mapping[str, str], report: Callable[..., None]) -> None:
    pid, leave = os.getpid(), os._exit
    if os.getsid(0) == pid:  # the command itself, whose status the tool gets, or a launcher's rank
        return
    program, *arguments = getattr(sys, "argv", [""])
    if program == "-m":
        program = " ".join(getattr(sys, "orig_argv", [])[: -len(arguments) or None]) or program
    report("started", program=program, arguments=zlib.crc32(ascii(arguments).encode()), is_piped=_is_piped())

    def tell() -> None:
        if os.getpid() == pid:
            traceback = _text(_uncaught())
            report("exited", status=int(bool(traceback)), traceback=traceback)
            _write_status_on_exit(f"{options['statuses']}{pid}")

    @functools.wraps(leave)
    def leave_at_once(status: int) -> Any:
        if os.getpid() == pid:
            report("exited", status=status, traceback="")
        return leave(status)

    os._exit = leave_at_once
    atexit.register(tell)


def _write_status_on_exit(path: str) -> None:
    """Python tells nobody the status of a SystemExit. The C library of Linux does, once Python is over."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import ctypes

        library = ctypes.CDLL(None)
        library.fopen.restype = ctypes.c_void_p
        # A handler is called with the status and its own argument, which is just what `fputc` takes.
        if file := library.fopen(os.fsencode(path), b"w"):
            library.on_exit(library.fputc, ctypes.c_void_p(file))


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
    return error if error.__traceback__.tb_frame.f_back is None else None


def _text(error: BaseException | None) -> str:
    if error is None:
        return ""
    import traceback

    return "".join(traceback.format_exception(type(error), error, error.__traceback__))[-(2**14) :]
