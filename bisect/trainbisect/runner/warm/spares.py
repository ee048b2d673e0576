"""Interpreters that are started ahead of their runs, side by side. Each is new, and makes one run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from trainbisect.config.quota import core_quota, free_memory
from trainbisect.runner.devices import visible_cores
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.runner.warm.interpreter import Preload, WaitingInterpreter

_FREE_BYTES = 2**32  # with less memory than this left, none is started ahead: torch for CUDA takes about a sixth of it


class Spares:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._waiting: dict[WaitingInterpreter, ExitStack] = {}  # the oldest first, each with what ends it

    @contextmanager
    def taken(self) -> Iterator[WaitingInterpreter | None]:
        """The oldest, which is ended afterwards."""
        oldest = next(iter(self._waiting), None)
        with self._waiting.pop(oldest) if oldest else ExitStack():
            yield oldest

    def start(self, preload: Preload, count: int, busy_cores: int) -> None:
        """Use the idle cores to have up to `count` of them."""
        cores = len(preload.like.cores) or min(len(visible_cores()), core_quota() or len(visible_cores()))
        idle = cores - busy_cores - sum(each.is_importing for each in self._waiting)
        for _ in range(min(idle, count - len(self._waiting), int(free_memory()) // _FREE_BYTES)):
            ending = ExitStack()
            interpreter = WaitingInterpreter(preload, ending.enter_context(scratch_folder(self._cache)), forks=False)
            ending.callback(interpreter.close)
            self._waiting[interpreter] = ending

    def wait(self, timeout: float | None) -> None:
        """Until none of them is importing."""
        for interpreter in self._waiting:
            interpreter.wait(timeout)

    def close(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].close()
