"""The system calls of Linux that Python's `os` lacks."""

from __future__ import annotations

import ctypes
import os

# Calls that were added since Linux 5.1 have the same number on every architecture.
_NUMBERS = {
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}
_LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | str | bytes | None) -> int:
    """Raises OSError. A structure is passed as its bytes."""
    values = [
        ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) if isinstance(each, str) else each
        for each in arguments
    ]
    result: int = _LIBC.syscall(_NUMBERS[name], *values) if name in _NUMBERS else getattr(_LIBC, name)(*values)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result
