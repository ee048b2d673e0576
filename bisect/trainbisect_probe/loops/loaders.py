"""Counts the batches that a DataLoader hands to training, which may be long after they were fetched."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.batches import Batch, size_of, total
from trainbisect_probe.loops.calls import RAISED, Calls

# No loop prefetches so many. It bounds what is kept for a loader that never trains.
_MOST_WAITING = 4096
_EPOCH = "_trainbisect_epoch"  # an attribute of the loader's iterator


class _Epoch:
    """One iteration over a loader."""

    def __init__(self, step: int = 0) -> None:
        self.first_step = self.last_step = step  # in which it fetched
        # The number of indices in each batch, since collating may pack, flatten or transpose the samples.
        self.ordered: deque[int] = deque(maxlen=_MOST_WAITING)
        self.waiting: deque[Batch] = deque(maxlen=_MOST_WAITING)
        self.surplus = 0  # the batches fetched in this step, less those taken
        self.has_stepped = False


class Loaders:
    """Each backward pass takes the oldest waiting batch, so an evaluation's batches are never taken."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._training = self._latest = _Epoch()
        self._taken: list[Batch] = []
        self._step = 0
        once_imported("torch.utils.data.dataloader", self._listen)

    def restart(self) -> None:
        """Batches that an earlier training left waiting will never pass."""
        self._training, self._taken = _Epoch(), []

    def take_one(self) -> None:
        latest = self._latest
        # An evaluation lies between two steps. So a loader that goes on fetching, while ours rests, is the real one.
        is_mistaken = latest.first_step < latest.last_step and self._training.last_step < latest.last_step - 1
        if is_mistaken or not self._training.waiting:
            self._training = latest
        if self._training.waiting:
            self._taken.append(self._training.waiting.popleft())
            self._training.surplus -= 1

    def end_step(self) -> Batch:
        """All that passed since the last call."""
        if not self._taken:
            self.take_one()
        epoch = self._training
        # One backward pass may serve several batches. But what the first step leaves over was prefetched.
        while epoch.has_stepped and epoch.surplus > 0 and epoch.waiting:
            self.take_one()
        epoch.surplus, epoch.has_stepped = 0, True
        taken, self._taken = self._taken, []
        self._step += 1
        return total(taken)

    def _listen(self, defined: dict[str, Any]) -> None:
        if iterator := defined.get("_BaseDataLoaderIter"):
            self._calls.listen(iterator, "_next_index", after=self._ordered)
            self._calls.listen(iterator, "__next__", after=self._fetched)

    def _ordered(self, args: Any, _named: Any, indices: Any) -> None:
        if args[0]._auto_collation and hasattr(indices, "__len__"):
            self._epoch_of(args[0]).ordered.append(len(indices))

    def _fetched(self, args: Any, _named: Any, batch: Any) -> None:
        if batch is RAISED:
            return
        epoch = self._epoch_of(args[0])
        samples = epoch.ordered.popleft() if epoch.ordered else 0
        if sys.modules["torch"].is_grad_enabled():
            size = size_of(batch)
            epoch.waiting.append(size if samples in (0, size.samples) else Batch(samples, size.tokens))
            epoch.surplus += 1
            self._latest, epoch.last_step = epoch, self._step

    def _epoch_of(self, iterator: Any) -> _Epoch:
        state = iterator.__dict__
        epoch: _Epoch = state.get(_EPOCH) or state.setdefault(_EPOCH, _Epoch(self._step))
        return epoch
