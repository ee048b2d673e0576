"""Tells the tool how far a training has come, while it runs."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import end_now
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.ranks import is_first_rank
from trainbisect_probe.raw_files import write_at_once
from trainbisect_probe.steps.events import StepEvents, StepListener
from trainbisect_probe.steps.trainer import TrainerFeed
from trainbisect_probe.wrapping import wrap

SECONDS_BETWEEN_WRITES = 0.25
_MOST_SECONDS_TO_WAIT = 120
_RECORD_BYTES = 192  # each record is as long as the one that it overwrites

# A training is long, and worth searching with shorter runs, from this time and this many steps on.
LONG_SECONDS, LONG_STEPS = 20.0, 36
_SECONDS_TO_JUDGE_BY = 1.5


class ProgressFile(StepListener):
    def __init__(self, path: str, limit: int | None = None, ends_if_long: bool = False) -> None:
        self._limit, self._ends_if_long = limit, ends_if_long
        self.total: int | None = None  # the steps that the training is to make, where it says so
        self._path = path
        self._steps = 0
        self._number: int | None = None
        self._first_ended = self._due = 0.0

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._steps, self._number, self._due = 0, None, 0.0

    def step_ended(self, number: int) -> None:
        self._steps += number != self._number  # each optimizer of a step ends it again
        self._number, now = number, time.monotonic()
        if self._steps == 1:
            self._first_ended = now
        if now >= self._due or self._steps == self.total:
            self._due = now + SECONDS_BETWEEN_WRITES
            self._write(seconds := now - self._first_ended)
            if self._ends_if_long and is_first_rank() and self._is_long(seconds):
                end_now(self.wait_to_be_ended)

    def _is_long(self, seconds: float) -> bool:
        if seconds < _SECONDS_TO_JUDGE_BY or self._steps < 3:
            return False
        if self.total is None:  # as far as anybody can tell, it is halfway
            return 2 * seconds >= LONG_SECONDS
        is_early = 2 * self._steps <= self.total
        return is_early and self.total >= LONG_STEPS and seconds * self.total / (self._steps - 1) >= LONG_SECONDS

    def wait_to_be_ended(self) -> None:
        """The tool ends the whole command. If this process exited, a shell would go on as after a finished training."""
        self._write(time.monotonic() - self._first_ended, is_over=True)
        threading.Event().wait(_MOST_SECONDS_TO_WAIT)
        os._exit(1)

    def _write(self, seconds: float, is_over: bool = False) -> None:
        if not (is_over or is_first_rank()):
            return
        counts = {"steps": self._steps, "total": self.total, "limit": self._limit}
        record = json.dumps({**counts, "seconds": seconds, "is_over": is_over, "pid": os.getpid()})
        write_at_once(self._path, record.ljust(_RECORD_BYTES))


class CountingFeed(TrainerFeed):
    """It also tells how many steps the Trainer has before it."""

    def __init__(self, trainer: Any, events: StepEvents, progress: ProgressFile) -> None:
        super().__init__(trainer, events)
        self._progress = progress

    def on_train_begin(self, args: Any, state: Any, *others: Any, **named: Any) -> None:
        self._progress.total = max(0, state.max_steps - state.global_step) or None
        super().on_train_begin(args, state, *others, **named)


def start(options: Mapping[str, str], report: Callable[..., None]) -> None:
    """For a benchmark, which watches its Trainer's steps itself."""

    def follow(train: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(trainer.args, "world_size"):  # from 4.4 on
            progress = ProgressFile(options["progress"])
            CountingFeed(trainer, StepEvents(progress), progress)
        return train(trainer, *args, **kwargs)

    once_imported("transformers.trainer", lambda defined: wrap([defined.get("Trainer")], "train", follow))
