"""Ends a benchmark's process without an abort in XLA's threads."""

import atexit
import os
import sys

from . import devices
from .protocol import Device


def finish(device: Device) -> None:
    devices.finish(device)
    if device.is_xla:
        atexit.register(_leave_without_teardown)


def _leave_without_teardown() -> None:
    """XLA's own threads cannot be waited for, and one that calls into Python while it shuts down aborts the process."""
    atexit.unregister(_leave_without_teardown)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
