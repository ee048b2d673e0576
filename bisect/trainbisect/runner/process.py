"""Runs one command to its end, within limits of time and output, and watches its memory."""

import contextlib
import errno
import marshal
import os
import resource
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from trainbisect.base.errors import SetupError
from trainbisect.config.installed import PROBE
from trainbisect.runner import descendants
from trainbisect.runner.devices import held_to
from trainbisect.runner.memory import PeakMemory
from trainbisect.values.probe_events import StepProgress
from trainbisect_probe.isolation.view import View

# Far above any training log, and small enough not to fill a disk.
MOST_OUTPUT_BYTES = 2**30
_LOOK_EVERY_SECONDS = 0.2
# To list a tree is to list every process of the machine, which a timed run should not have to share often.
_EARLY_LOOKS, _LOOKS_FOR_EACH_LISTING = 20, 5


@dataclass(frozen=True)
class ProcessSpec:
    argv: tuple[str, ...]
    variables: Mapping[str, str]
    view: View
    output: Path  # gets stdout and stderr, in the order written
    timeout: float | None = None
    cores: tuple[int, ...] = ()  # any, if empty
    stop: threading.Event | None = None  # an interrupt reaches only the main thread, which passes it on with this
    gpu_memory_of: Callable[[Collection[int]], int] | None = None  # for a run that the probe may not see into
    on_progress: Callable[[StepProgress], None] | None = None
    on_pair_start: Callable[[psutil.Process], None] | None = None  # for one of two runs that take turns


class CannotRun(SetupError):
    """The command's program is missing, or is not executable."""


class Stopped(Exception):
    """The run was ended from outside, and says nothing about its revision."""


@dataclass(frozen=True)
class ProcessExit:
    code: int  # negative for a signal
    seconds: float
    peak_memory_bytes: int
    peak_gpu_memory_bytes: int = 0
    timed_out: bool = False
    flooded: bool = False
    lost_output: str = ""  # why some of what it printed may not have been written


def run(spec: ProcessSpec) -> ProcessExit:
    mark = uuid.uuid4().hex
    descendants.guard(None)
    errors, errors_to = os.pipe()
    with spec.output.open("wb") as output, held_to(spec.cores), open(errors_to, "wb"):
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", PROBE / "isolation" / "launch.py", str(errors_to)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[errors_to],
            start_new_session=True,
        )
    monitor = ProcessMonitor(spec, child.pid)
    with child, open(errors, "rb") as refusal, monitor.watching(mark):
        assert child.stdin is not None
        variables = {**spec.variables, descendants.MARK: mark}
        with contextlib.suppress(BrokenPipeError), child.stdin as pipe:
            pipe.write(marshal.dumps((spec.argv, variables, vars(spec.view))))
        error = refusal.read()
        start = time.perf_counter()  # the command has just begun, so the making of its view is not timed
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
    if error:
        raise _cannot_start(spec.argv[0], *marshal.loads(error))
    if spec.stop is not None and spec.stop.is_set():
        raise Stopped
    # The kernel's figure misses no peak, but starts from the memory of this process, which the child once was.
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    exact = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) if usage.ru_maxrss > own else 0
    return monitor.exit(child.returncode, seconds, exact)


def _cannot_start(program: str, has_view: bool, code: int, text: str) -> SetupError:
    if not has_view:
        advice = "check that the cache has room, or set TRAINBISECT_CACHE to a folder on a local disk"
        return SetupError(f"cannot give the run its own copy of your files: {text}", next_step=advice)
    return CannotRun(
        f"cannot run {program!r}: {text}",
        next_step=f"chmod +x {program}, or name its interpreter"
        if code in (errno.EACCES, errno.EPERM)
        else "give the program and its arguments as separate words, such as: -- python train.py",
    )


class ProcessMonitor(threading.Thread):
    """Looks at a run's process tree now and then, and kills the run when it passes a limit or is over."""

    def __init__(self, spec: ProcessSpec, pid: int) -> None:
        super().__init__(daemon=True)
        self._seen: set[psutil.Process] = set()
        self._spec = spec
        self._root = psutil.Process(pid)
        self._tree = descendants.Tree(self._root)
        self._done = threading.Event()
        self._memory, self._gpu_memory = PeakMemory(), 0
        self._timed_out = self._flooded = self._disk_was_full = False

    def run(self) -> None:
        start = time.monotonic()
        looks = 0
        # Sooner at first, so that a short run is seen at all.
        while not self._done.wait(min(_LOOK_EVERY_SECONDS, 0.004 * 1.5 ** min(looks, 20))):
            looks += 1
            self._timed_out = self._spec.timeout is not None and time.monotonic() - start > self._spec.timeout
            with contextlib.suppress(psutil.Error, OSError):
                self._flooded = self._spec.output.stat().st_size > MOST_OUTPUT_BYTES
                disk = os.statvfs(self._spec.output)
                self._disk_was_full |= disk.f_blocks > 0 and disk.f_bfree == 0
            if (progress := StepProgress.read(self._spec.output.parent)) and self._spec.on_progress:
                self._spec.on_progress(progress)
            is_over = (progress and progress.is_over) or (self._spec.stop is not None and self._spec.stop.is_set())
            with contextlib.suppress(psutil.Error, OSError):
                if self._timed_out or self._flooded or is_over:
                    self._root.kill()
                    return
                self._look(looks)

    @contextlib.contextmanager
    def watching(self, mark: str) -> Iterator[None]:
        """Afterwards, however it ends, no process of the run is left."""
        try:
            descendants.guard(mark, self._root.pid)
            if self._spec.on_pair_start:
                self._spec.on_pair_start(self._root)
            self.start()
            yield
        finally:
            self._done.set()
            if self.is_alive():
                self.join()
            descendants.end(mark, self._root.pid, self._seen)
            descendants.guard(None)

    def exit(self, code: int, seconds: float, known_memory: int) -> ProcessExit:
        timed_out = self._timed_out and code != 0  # it may have ended by itself just as the limit passed
        memory = max(self._memory.bytes, known_memory)
        return ProcessExit(code, seconds, memory, self._gpu_memory, timed_out, self._flooded, self._lost_output())

    def _lost_output(self) -> str:
        """`logging` swallows the error of a write, so one more is tried."""
        try:
            with self._spec.output.open("ab", buffering=0) as output:
                output.write(b"\n")
                output.truncate(output.tell() - 1)
        except OSError as error:
            return error.strerror or str(error)
        return os.strerror(errno.ENOSPC) if self._disk_was_full else ""

    def _look(self, looks: int) -> None:
        is_paired = self._spec.on_pair_start is not None  # its memory is of no use, and its times are finer
        if looks <= _EARLY_LOOKS or looks % (_LOOKS_FOR_EACH_LISTING ** (1 + is_paired)) == 0:
            self._tree.update()
            self._seen.update(set(self._tree.members) - {self._root})
        if is_paired or not (members := self._tree.members):
            return
        self._memory.look(members)
        if self._spec.gpu_memory_of:
            self._gpu_memory = max(self._gpu_memory, self._spec.gpu_memory_of({each.pid for each in members}))
