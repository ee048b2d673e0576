"""Holds a training between two steps while another run has its turn, and reports how its steps went."""

from __future__ import annotations

import os
import posix
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end
from trainbisect_probe.ranks import is_first_rank, process_group
from trainbisect_probe.raw_files import write_at_once
from trainbisect_probe.steps import clock
from trainbisect_probe.steps.waits import Waits, Work


class _Turns:
    """One process's part. Each clock in it tells of its steps."""

    def __init__(self, options: Mapping[str, Any], report: Callable[..., None]) -> None:
        """In a pair, the options name the two pipes that lead to the tool and back."""
        self._options, self._report = options, report
        self._waits = Waits()
        self._steps, self._pause_at = 0, 1
        self._process: int | None = None
        self._device = ""
        self._steady: list[float] = []  # the seconds of each step after the warm-up, by the host's clock
        self._idle: list[float] = []  # those of them in which the process did not work
        self._work: Work | None = None
        self._longest = self._waited = self._resumed = self._worked = 0.0
        self.paused_seconds = 0.0
        at_end(self._tell)

    def step_ended(self, device: str, is_steady: bool) -> None:
        if self._process is None:
            if not is_first_rank() or ((group := process_group()) and group.get_rank()):
                return
            self._process, self._device = os.getpid(), device
            self._waits.watch()
            self._work = None if process_group() else Work()  # ranks wait for each other, as the machine has it
        now, waited, worked = time.monotonic(), self._waits.take(), self._seconds_worked()
        if self._steps:
            self._longest = max(self._longest, now - self._resumed)
        if is_steady:
            self._steady.append(now - self._resumed)
            self._waited += waited
            self._idle.append(max(0.0, now - self._resumed - (worked - self._worked)))
        self._steps += 1
        if self._options and self._steps >= self._pause_at:
            self._pause(device)
            now, worked = time.monotonic(), self._seconds_worked()
        self._resumed, self._worked = now, worked

    def _seconds_worked(self) -> float:
        return self._work.seconds() if self._work else time.monotonic()

    def _pause(self, device: str) -> None:
        if device.startswith("cuda"):  # the clock has waited for any other device
            sys.modules["torch"].cuda.synchronize(device)
        began = time.perf_counter()
        answers = posix.open(self._options["go"], os.O_RDONLY)
        try:
            news = f"{self._options['place']} {os.getpid()} {self._steps} {_core()}\n"
            write_at_once(self._options["paused"], news)
            steps, core = map(int, os.read(answers, 32).split())
        finally:
            os.close(answers)
        self._pause_at = self._steps + steps
        _move_to(core)
        self.paused_seconds += time.perf_counter() - began

    def _tell(self) -> None:
        if self._process == os.getpid():
            self._report(
                "stepping",
                steps=self._steps,
                steady_steps=len(self._steady),
                steady_seconds=sum(self._steady),
                longest_seconds=self._longest,
                waited_seconds=self._waited,
                idle_seconds=sorted(self._idle or [0.0])[len(self._idle) // 2],
                on_cpu=self._device == "cpu",
            )


def _core() -> int:
    """That on which this thread runs, or -1 where the system does not tell."""
    import ctypes  # only now: torch has it, and a run that never trains should not pay for it

    return int(ctypes.CDLL(None).sched_getcpu()) if sys.platform == "linux" else -1


def _move_to(core: int) -> None:
    """Two cores of a shared machine can differ by a third for seconds, so each turn starts where the last one ended."""
    if core >= 0 and core in (allowed := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


class PausingClock(clock.StepClock):
    """It leaves out the time for which the training was held."""

    turns: _Turns | None = None

    def __init__(self) -> None:
        super().__init__()
        self._gpu: str | None = None
        self._paused: list[float] = []  # the seconds before each mark

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._gpu = device if device.startswith("cuda:") else None
        super().training_began(device.partition(":")[0], samples_per_step)
        self._paused = [self.turns.paused_seconds if self.turns else 0.0]

    def step_ended(self, number: int) -> None:
        super().step_ended(number)
        self._paused.append(self.turns.paused_seconds if self.turns else 0.0)
        if self.turns:
            self.turns.step_ended(self._gpu or self._device, self.warmed_up)

    def _mark(self) -> Any:
        if self._gpu is None:
            return super()._mark()
        with sys.modules["torch"].cuda.device(self._gpu):  # a plain loop need not have made its GPU the current one
            return super()._mark()

    def _step_seconds(self) -> list[float]:
        pauses = (after - before for before, after in zip(self._paused, self._paused[1:]))
        return [seconds - pause for seconds, pause in zip(super()._step_seconds(), pauses)]


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    PausingClock.turns = _Turns(options, report)
    # The text of clock.py is part of the version of users' benchmarks, so they get this clock without an edit there.
    vars(clock)["StepClock"] = PausingClock
