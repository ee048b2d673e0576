"""Follows the loop of a process that uses no Trainer, and reports its steps when it ends or is stopped."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from datetime import timedelta

from trainbisect_probe.ending import at_end
from trainbisect_probe.loops.calls import Calls
from trainbisect_probe.loops.feed import LoopFeed
from trainbisect_probe.loops.loaders import Loaders
from trainbisect_probe.loops.model_inputs import ModelInputs
from trainbisect_probe.loops.optimizers import Optimizers
from trainbisect_probe.ranks import process_group
from trainbisect_probe.steps.progress import ProgressFile
from trainbisect_probe.steps.record import TrainingRecord

# The ranks reach the same step together, unless some of them do not train.
_WAIT_FOR_RANKS = timedelta(seconds=20)


class LoopWatcher:
    def __init__(
        self, stop_after: int | None, progress: ProgressFile, leave: Callable[[], None], report: Callable[..., None]
    ) -> None:
        """`leave` ends the process."""
        self._leave, self._report = leave, report
        self._must_stop = stop_after is not None
        self._stopped = False
        self._process: int | None = None  # the one that has steps to report, which a forked child has not
        self._rank, self._world = 0, 1
        calls = Calls(self._failed)
        self.loaders = Loaders(calls)
        record = TrainingRecord(self.loaders, stop_after, progress)
        self._feed = LoopFeed(record, ModelInputs(calls), self._began, self._stop)
        self._optimizers = Optimizers(calls, self._feed)
        at_end(self._tell)

    def stand_down(self) -> None:
        """For good: a Trainer has begun, and its steps are the ones that count."""
        self._optimizers.active = False
        self._process, self._must_stop = None, False

    def _began(self) -> None:
        self._process = os.getpid()
        if group := process_group():  # now, since the script destroys the group before it ends
            self._rank, self._world = group.get_rank(), group.get_world_size()
        elif all(os.environ.get(name, "").isdecimal() for name in ("LOCAL_RANK", "RANK", "WORLD_SIZE")):
            self._rank, self._world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        if children := sys.modules.get("multiprocessing.util"):  # one that it forked ends without atexit
            children.Finalize(None, self._tell, exitpriority=0)

    def _stop(self) -> None:
        self._stopped, self._process = True, os.getpid()
        self._leave()

    def _failed(self, error: str) -> None:
        self._report("loop_fault", error=error)
        was_training, self._process = self._process is not None, None
        if was_training and self._must_stop:  # nothing else would end it
            self._leave()

    def _tell(self) -> None:
        is_ours, self._process = self._process == os.getpid(), None
        if is_ours and (fields := self._feed.fields()):
            self._report("loop", rank=self._rank, world=self._world, stopped=self._stopped, **fields)


def wait_for_ranks() -> None:
    """A rank that left sooner would fail the others' last exchange of gradients."""
    if group := process_group():
        group.barrier(async_op=True).wait(_WAIT_FOR_RANKS)
