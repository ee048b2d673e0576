"""Counts the second step of a training, from the end of one update to the end of the next.

The first step also makes the optimizer's state, so it is like no other.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from typing import Any, Callable

import torch

from trainbisect_probe.counts.counter import OperatorCounter
from trainbisect_probe.counts.device import RealDevice
from trainbisect_probe.counts.functions import telling
from trainbisect_probe.loops.calls import Calls
from trainbisect_probe.loops.optimizers import Optimizers, UpdateListener
from trainbisect_probe.wrapping import wrap

# A scaler skips updates until its factor fits, and halves that each time, from 2**16.
_MOST_STEPS = 20


class SecondStep(UpdateListener):
    """Make it before the optimizer is made. It counts from then on, and begins again at the end of the first step."""

    def __init__(self, counter: OperatorCounter, done: Callable[[], None], failed: Callable[[str], None]) -> None:
        self.steps = 0
        self._counter, self._done = counter, done
        self._first: tuple[int, int] | None = None  # of the optimizers that take turns in a step
        self._is_first = False
        self._updates = 0  # in a row, that were not skipped
        self._unsteady = 1  # the updates after which a step is like the later ones
        wrap([torch.nn.parallel.DistributedDataParallel], "__init__", self._spread_over_ranks)
        self._optimizers = Optimizers(Calls(failed), self, finds_scale=False)
        self._counting = contextlib.ExitStack()
        self._counting.enter_context(telling(counter))
        self._counting.enter_context(counter)
        self._counting.callback(gc.enable)

    def close(self) -> None:
        self._optimizers.active = False
        self._counting.close()

    def _spread_over_ranks(self, initialise: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        self._unsteady = 2  # DistributedDataParallel sorts its buckets again in the second step
        initialise(*args, **kwargs)

    def optimizer_made(self) -> None:
        self._first, self._updates = None, 0

    def update_began(self, optimizer: Any, parameter: Any) -> None:
        key = id(optimizer), id(parameter)
        self._first = self._first or key
        self._is_first = key == self._first

    def update_ended(self, scale: Any, skipped: Any) -> None:
        if not self._is_first:
            return
        self.steps += 1
        self._updates = 0 if skipped is True else self._updates + 1  # a fused optimizer is called either way
        if self._updates > self._unsteady or self.steps == _MOST_STEPS:
            self.close()
            self._done()
        else:
            gc.disable()  # or the peak would depend on when a cycle happens to be collected
            self._counter.begin_step()


@contextlib.contextmanager
def counting() -> Iterator[dict[str, int]]:
    """For a benchmark, which trains within it. The counts are there afterwards."""
    counter, counts = OperatorCounter(RealDevice()), {}
    faults: list[str] = []
    with contextlib.closing(SecondStep(counter, lambda: counts.update(counter.totals()), faults.append)):
        yield counts
    if faults:
        raise RuntimeError(f"the step could not be counted: {faults[0]}")
