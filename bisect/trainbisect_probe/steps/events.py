"""The one source of step events. Whatever watches a training loop calls these, and knows none of the listeners."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class StepListener:
    wants_to_stop = False

    def training_began(self, device: str, samples_per_step: int) -> None:
        """It may begin again, as when the loop looks for a batch size that fits. Earlier steps then do not count."""

    def loss_computed(self, loss: Any) -> None:
        """For each micro-batch. It is a float, or a tensor that may not have been computed yet."""

    def step_ended(self, number: int) -> None:
        """For each step of the optimizer."""

    def values_logged(self, step: int, values: Mapping[str, float]) -> None:
        """What the loop itself logged."""


class StepEvents:
    """Passes each event on to the listeners, in their order."""

    def __init__(self, *listeners: StepListener) -> None:
        self._listeners = listeners

    def training_began(self, device: str, samples_per_step: int) -> None:
        for listener in self._listeners:
            listener.training_began(device, samples_per_step)

    def loss_computed(self, loss: Any) -> None:
        for listener in self._listeners:
            listener.loss_computed(loss)

    def step_ended(self, number: int) -> bool:
        """Returns whether the loop should stop."""
        for listener in self._listeners:
            listener.step_ended(number)
        return any(listener.wants_to_stop for listener in self._listeners)

    def values_logged(self, step: int, values: Mapping[str, float]) -> None:
        for listener in self._listeners:
            listener.values_logged(step, values)
