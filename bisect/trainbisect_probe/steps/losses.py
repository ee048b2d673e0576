"""Keeps the loss of every step as it was computed, and what the loop logged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trainbisect_probe.steps.events import StepListener

# Reading a loss makes the host wait for the device, so it is done this seldom.
_STEPS_BETWEEN_READS = 200


class LossLog(StepListener):
    def __init__(self) -> None:
        self.logs: dict[int, dict[str, float]] = {}
        self._parts: list[Any] = []  # the losses of this step's micro-batches
        self._unread: list[tuple[int, list[Any]]] = []
        self._losses: dict[int, float] = {}

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._parts, self._unread, self._losses, self.logs = [], [], {}, {}

    def loss_computed(self, loss: Any) -> None:
        if hasattr(loss, "detach"):
            # Small CPU tensors that stay alive split the heap, which would show as a rise in memory.
            self._parts.append(_number(loss) if _is_on_cpu(loss) else loss.detach().clone())
        elif isinstance(loss, float):
            self._parts.append(loss)

    def unscale(self, scale: Any) -> None:
        """This step's losses so far were multiplied by that tensor."""
        factor = _number(scale) if _is_on_cpu(scale) else scale
        if isinstance(factor, float) and factor == 0:  # after so many overflows, the loss is lost
            factor = float("nan")
        self._parts = [part / factor for part in self._parts]

    def step_ended(self, number: int) -> None:
        if len(self._unread) >= _STEPS_BETWEEN_READS:
            self.losses()  # before this step joins them: XLA has not computed its loss yet
        if self._parts:
            self._unread.append((number, self._parts))
        self._parts = []

    def values_logged(self, step: int, values: Mapping[str, float]) -> None:
        self.logs.setdefault(step, {}).update(values)

    def losses(self) -> dict[int, float]:
        """By step. This waits for the device."""
        for step, parts in self._unread:
            numbers = (part if isinstance(part, float) else _number(part.cpu()) for part in parts)
            self._losses[step] = self._losses.get(step, 0.0) + sum(numbers)
        self._unread = []
        return self._losses


def _is_on_cpu(tensor: Any) -> bool:
    # The first is much quicker, and old versions of torch lack it.
    return getattr(tensor, "is_cpu", False) or tensor.device.type == "cpu"


def _number(tensor: Any) -> float:
    return float(tensor.item() if tensor.numel() == 1 else tensor.detach().mean())
