"""Counts the batches of a loop that has no DataLoader, from what its model is called with."""

from __future__ import annotations

import sys
from typing import Any

from trainbisect_probe.loops.batches import NO_BATCH, Batch, size_of, total
from trainbisect_probe.loops.calls import Calls, has_compiled


class ModelInputs:
    """Listening to every module would slow the loop. That is done for one step, to find the outermost ones."""

    def __init__(self, calls: Calls) -> None:
        self.sequence_first = False  # the model has layers whose first dimension is not the batch
        self._calls = calls
        self._started = False
        self._usual_call: Any = None  # while every module is listened to
        self._classes: set[type] = set()
        self._depth = 0
        self._waiting: Batch | None = None
        self._taken: list[Batch] = []
        self._latest = NO_BATCH  # of the last step in which the model was called

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if has_compiled():
            # A change to any other class might make torch.compile start again.
            self._listen_to(sys.modules["torch._dynamo.eval_frame"].OptimizedModule)
        else:
            module = sys.modules["torch"].nn.Module
            self._usual_call = module.__call__
            module.__call__ = self._calls.listening(self._usual_call, self._called, self._returned)

    def narrow(self) -> None:
        """Call it a whole step after `start`."""
        if self._usual_call is not None:
            sys.modules["torch"].nn.Module.__call__, self._usual_call = self._usual_call, None
            for each in list(self._classes):
                self._listen_to(each)

    def take_one(self) -> None:
        """After a backward pass, which may itself have called the model again to save memory."""
        if self._waiting is not None:
            self._taken.append(self._waiting)
            self._waiting = None

    def repeat(self) -> None:
        """A CUDA graph calls no module, and its batches are those of the steps that warmed it up."""
        self._waiting, self._taken = None, [self._latest]

    def end_step(self) -> Batch:
        if not self._started:
            return NO_BATCH
        self.take_one()
        taken, self._taken = self._taken, []
        batch = total(taken)
        self._latest = batch if taken else self._latest
        return NO_BATCH if self.sequence_first else batch

    def _listen_to(self, owner: Any) -> None:
        owner.__call__ = self._calls.listening(owner.__call__, self._called, self._returned)

    def _called(self, args: Any, named: Any) -> None:
        self._depth += 1
        if self._depth > 1 or not sys.modules["torch"].is_grad_enabled():
            return
        model = args[0]
        if type(model) not in self._classes:
            if not any(parameter.requires_grad for parameter in model.parameters()):
                return
            self._classes.add(type(model))
            self.sequence_first |= any(vars(each).get("batch_first") is False for each in model.modules())
        if self._waiting is None:
            self._waiting = size_of(named if "input_ids" in named else (args[1:], named))

    def _returned(self, _args: Any, _named: Any, _result: Any) -> None:
        self._depth -= 1
