"""Writes the probe's own files with an `open` that is never redirected, and so takes no time from a step."""

from __future__ import annotations

import contextlib
import os
import posix


def write_at_once(path: str, text: str, flags: int = 0) -> None:
    """In one call, since several ranks may share the file and any may be killed. A failure never stops the script."""
    with contextlib.suppress(OSError):
        descriptor = posix.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
        try:
            os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)
