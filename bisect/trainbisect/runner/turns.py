"""Has two runs take turns by the training step. The one that waits is stopped, with all its processes and threads."""

import os
import select
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import duration_text
from trainbisect.config.quota import free_memory
from trainbisect.runner.process import Stopped
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.values.launch import TurnPlan
from trainbisect.values.measurement import Measurement

_LOOK_EVERY_SECONDS = 0.2  # for an interrupt


class CannotTakeTurns(Exception):
    """Two runs could not be made together, which says nothing about either revision. The message tells why."""


class PairPlace:
    """One run's side of a pair."""

    def __init__(self, number: int, paused: Path, go: Path, answers: int, stop: threading.Event) -> None:
        self.number, self.stop = number, stop
        self.options = {"place": number, "paused": paused, "go": go}  # for the probe
        self.steps = 0
        self._answers = answers
        self._root: psutil.Process | None = None
        self._trainer = 0
        self._has_begun = threading.Event()
        self._groups: set[int] = set()

    def began(self, root: psutil.Process) -> None:
        self._root = root
        self._has_begun.set()

    def hold(self, pid: int, steps: int) -> None:
        """The process that trains has paused after so many steps."""
        if pid != self._trainer:
            if self._trainer and _is_alive(self._trainer):
                raise CannotTakeTurns("the command trains in several processes that are not ranks of one training")
            self._has_begun.wait()
            assert self._root is not None
            self._trainer, self._groups = pid, _groups_of(self._root)
        self.steps = steps
        self._signal(signal.SIGSTOP)

    def resume(self, steps: int, core: int) -> None:
        self._signal(signal.SIGCONT)
        os.write(self._answers, f"{steps} {core}".encode())

    def _signal(self, number: signal.Signals) -> None:
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)


def in_turns(
    runs: Sequence[Callable[[PairPlace], Measurement]], plan: TurnPlan, cache: Path, interrupt: threading.Event
) -> list[Measurement]:
    """They start up side by side. Unless both work, both are ended and CannotTakeTurns is raised."""
    if len(runs) * plan.memory_bytes > free_memory():
        raise CannotTakeTurns("the free memory would not hold two of them")
    with ExitStack() as stack:
        folder, stop = stack.enter_context(scratch_folder(cache)), threading.Event()
        news = stack.enter_context(_pipe(paused := folder / "paused"))
        gos = [folder / f"go{number}" for number in range(len(runs))]
        places = [PairPlace(number, paused, go, stack.enter_context(_pipe(go)), stop) for number, go in enumerate(gos)]
        threads = stack.enter_context(ThreadPoolExecutor(len(runs)))
        stack.callback(stop.set)
        futures = [threads.submit(run, place) for run, place in zip(runs, places, strict=True)]
        for place, future in zip(places, futures, strict=True):
            future.add_done_callback(partial(_tell_of_end, news, place))
        _lead(places, futures, plan, _lines(news, plan.patience, interrupt))
        return [future.result() for future in futures]


def _lead(
    places: Sequence[PairPlace], futures: Sequence[Future[Measurement]], plan: TurnPlan, news: Iterator[bytes]
) -> None:
    running, waiting = set(places), set[PairPlace]()
    while running:
        number, pid, steps, core = map(int, next(news).split())
        running.discard(place := places[number])
        if pid:
            place.hold(pid, steps)
            waiting.add(place)
        else:
            _require_success(futures[number])
            waiting.discard(place)
        if not running:
            # Once both have made their last step, the rest is not timed, and they finish side by side.
            training = [each for each in waiting if each.steps != plan.steps]
            running = {min(training, key=lambda each: (each.steps, each.number))} if training else set(waiting)
            waiting -= running
            for each in running:
                left = plan.steps - each.steps
                each.resume(
                    left if 0 < left < plan.steps_per_turn else plan.steps_per_turn, core if len(running) == 1 else -1
                )


def _require_success(future: Future[Measurement]) -> None:
    try:
        failure = future.result().failure
    except SetupError as error:
        raise CannotTakeTurns(f"one of two runs at once failed ({error.cause})") from error
    if failure:
        raise CannotTakeTurns(f"one of two runs at once failed ({failure.text})")


def _lines(pipe: int, patience: float, interrupt: threading.Event) -> Iterator[bytes]:
    deadline = time.monotonic() + patience
    while not interrupt.is_set():
        if select.select([pipe], [], [], _LOOK_EVERY_SECONDS)[0]:
            yield from os.read(pipe, 4096).splitlines()  # each is written at once
            deadline = time.monotonic() + patience
        elif time.monotonic() > deadline:
            raise CannotTakeTurns(f"one of two runs at once made no step for {duration_text(patience)}")
    raise Stopped


def _tell_of_end(pipe: int, place: PairPlace, _future: object) -> None:
    os.write(pipe, f"{place.number} 0 0 -1\n".encode())


@contextmanager
def _pipe(path: Path) -> Iterator[int]:
    """Open at both ends, so that nobody who opens it has to wait."""
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _groups_of(root: psutil.Process) -> set[int]:
    """The process groups that a process of the run leads. Launchers such as torchrun start further ones."""
    groups = set()
    with suppress(psutil.Error):
        for each in [root, *root.children(recursive=True)]:
            with suppress(ProcessLookupError):
                if os.getpgid(each.pid) == each.pid:
                    groups.add(each.pid)
    return groups


def _is_alive(pid: int) -> bool:
    with suppress(psutil.Error):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False
