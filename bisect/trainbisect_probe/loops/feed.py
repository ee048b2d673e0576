"""Feeds step events from any PyTorch loop. A step is one update by each of the optimizers that take turns in it."""

from __future__ import annotations

from typing import Any, Callable

from trainbisect_probe.loops.batches import Batch
from trainbisect_probe.loops.model_inputs import ModelInputs
from trainbisect_probe.loops.optimizers import UpdateListener
from trainbisect_probe.steps.record import TrainingRecord

_MOST_FLAGS_KEPT = 64  # on the device. A scaler skips most of its steps at the start


class LoopFeed(UpdateListener):
    def __init__(
        self, record: TrainingRecord, inputs: ModelInputs, began: Callable[[], None], stop: Callable[[], None]
    ) -> None:
        self._record = record
        self._inputs = inputs
        self._began, self._stop = began, stop
        self._has_begun = self._should_stop = False
        self._number = 0
        self._updated: set[tuple[int, int]] = set()  # in this step
        self._scale: Any = None  # of the first update
        self._fed: list[Batch] = []  # for each update, what the model was called with
        self._skipped: list[tuple[int, Any]] = []  # the steps that may have been, and whether they were
        self._eager_steps: int | None = None  # those before the first that a CUDA graph replayed

    def optimizer_made(self) -> None:
        self._updated.clear()
        self._record.loaders.restart()

    def backward_ended(self, loss: Any) -> None:
        if loss is not None and not self._has_begun:
            self._begin(loss)
        # Reading a DTensor would make this rank wait for the others.
        self._record.events.loss_computed(getattr(loss, "_local_tensor", loss))
        self._inputs.take_one()

    def loss_scaled(self, factor: Any) -> None:
        self._scale = factor if self._scale is None else self._scale

    def graph_replayed(self) -> None:
        if self._eager_steps is None:
            self._eager_steps = self._number
        self._inputs.repeat()

    def update_began(self, optimizer: Any, parameter: Any) -> None:
        if not self._has_begun:
            self._begin(parameter)
        # With the parameter, since DeepSpeed gives one optimizer each group of them in turn.
        # Their addresses come from `__hash__`, since `id` would call every audit hook.
        key = (object.__hash__(optimizer), object.__hash__(parameter))
        if key in self._updated or not self._updated:
            # Only now is the last step known to be whole, and the script has had its turn to log it.
            if self._should_stop:
                self._stop()
            self._inputs.narrow()
            if self._number and not self._record.table.is_loading:
                self._inputs.start()
            self._number += 1
            self._updated.clear()
        self._updated.add(key)

    def update_ended(self, scale: Any, skipped: Any) -> None:
        if scale is not None:
            self._record.log.unscale(scale)
            if not self._fed:
                self._scale = scale.clone()
        # A tensor is read at the end, so that no step waits for the device.
        if skipped is True or (skipped is not False and self._number <= _MOST_FLAGS_KEPT):
            self._skipped.append((self._number, skipped))
        self._fed.append(self._inputs.end_step())
        self._should_stop = self._record.events.step_ended(self._number)

    def fields(self) -> dict[str, object] | None:
        """For the report. None if no step was made."""
        if not self._fed:
            return None
        return {
            **self._record.fields(),
            "fed": self._fed,
            "skipped": [step for step, skipped in self._skipped if skipped],
            "eager_steps": self._eager_steps or 0,
            "sequence_first": self._inputs.sequence_first,
            "loss_scale": 1.0 if self._scale is None else float(self._scale),
            "fp16": self._scale is not None,
        }

    def _begin(self, tensor: Any) -> None:
        self._has_begun = True
        self._record.events.training_began(str(tensor.device), 0)
        self._began()
