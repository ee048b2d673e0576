"""Keeps the time of every update, and the batches that passed in it."""

from __future__ import annotations

from typing import Any

from trainbisect_probe.loops.batches import Batch
from trainbisect_probe.loops.loaders import Loaders
from trainbisect_probe.steps.turns import PausingClock


class StepTable(PausingClock):
    """With several optimizers, a step has several rows."""

    def __init__(self, loaders: Loaders) -> None:
        super().__init__()
        self._loaders = loaders
        self._numbers: list[int] = []
        self._loaded: list[Batch] = []
        self._last_loaded: int | None = None

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._numbers, self._loaded, self._last_loaded = [], [], None
        self._loaders.restart()
        super().training_began(device, samples_per_step)

    def loss_computed(self, loss: Any) -> None:
        self._loaders.take_one()

    def step_ended(self, number: int) -> None:
        super().step_ended(number)
        self._numbers.append(number)
        self._loaded.append(batch := self._loaders.end_step())
        if batch.samples:
            self._last_loaded = number

    @property
    def is_loading(self) -> bool:
        """Whether a DataLoader has fed one of the last two steps. One that prefetches may seem to miss one."""
        return self._last_loaded is not None and self._numbers[-1] - self._last_loaded < 2

    def columns(self) -> dict[str, object]:
        """This waits for the device."""
        seconds = self._step_seconds() if self._numbers else []
        table = {"steps": self._numbers, "seconds": seconds, "loaded": self._loaded}
        return {**table, "declared": self._samples_per_step, "device": self._device if self._numbers else None}
