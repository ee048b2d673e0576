"""Has py-spy sample this process and those that it starts."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable

# Each sample of a deep stack costs py-spy up to a millisecond, on a core that the script may want.
_SAMPLES_A_SECOND = 200
_SAMPLES_AT_THE_END = 10
_SAMPLER = "TRAINBISECT_SAMPLER"  # its process id, for the processes that it will find by itself
_PR_SET_PTRACER = 0x59616D61
_SECONDS_TO_WRITE = 60


class Sampler:
    def __init__(self, program: str, folder: str, report: Callable[..., None]) -> None:
        self._program = program
        self._file = os.path.join(folder, f"samples-{os.getpid()}.json")
        self._report = report
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = os.getpid()
        self._began = 0.0

    def start(self) -> bool:
        """Returns whether this process has the sampler, and not one that started it."""
        os.register_at_fork(after_in_child=_let_it_read)
        if _SAMPLER in os.environ:
            _let_it_read()
            return False
        # With --idle, time spent waiting counts. Without --nonblocking it would stop the script for each sample.
        flags = ("--idle", "--nonblocking", "--subprocesses", "--threads", "--full-filenames", "--format=chrometrace")
        command = (self._program, "record", *flags, f"--rate={_SAMPLES_A_SECOND}", f"--output={self._file}")
        # The shell waits until this process has allowed it to read, and then becomes py-spy.
        self._process = process = subprocess.Popen(
            ["/bin/sh", "-c", 'read go; exec "$@"', "sh", *command, f"--pid={os.getpid()}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        os.environ[_SAMPLER] = str(process.pid)
        _let_it_read()
        assert process.stdin is not None
        assert process.stdout is not None
        os.write(process.stdin.fileno(), b"\n")
        self._began = time.monotonic()  # its times count from its start
        if b"Sampling process" not in (said := process.stdout.readline()):
            self._process = None
            process.kill()
            process.communicate()
            self._report("sampler_fault", error=said.decode(errors="replace").strip())
        return True

    def stop(self) -> None:
        # A stack is timed from one change to the next, so the script's last one counts only if this wait is seen.
        time.sleep(_SAMPLES_AT_THE_END / _SAMPLES_A_SECOND)
        process, self._process = self._process, None
        if process is not None and self._owner == os.getpid():
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_SECONDS_TO_WRITE)
                self._report("samples", file=self._file, began=self._began, seconds=1 / _SAMPLES_A_SECOND)


def _let_it_read() -> None:
    """Most Linux systems let a process be read only by its ancestors, and by one more that it names."""
    if sys.platform == "linux" and _SAMPLER in os.environ:
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(int(os.environ[_SAMPLER])), 0, 0, 0)
