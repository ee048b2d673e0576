"""Times each step from the end of the one before, so that all of the loop counts."""

from __future__ import annotations

import sys
import time
from typing import Any

from trainbisect_probe.steps.events import StepListener

# XLA compiles in the first two or three steps, and allocators and kernel choices settle as quickly.
WARM_UP_STEPS = 5


class StepClock(StepListener):
    def __init__(self) -> None:
        self._device = "cpu"
        self._samples_per_step = 0
        self._marks: list[Any] = []

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._device, self._samples_per_step = device, samples_per_step
        self._marks = [self._mark()]

    def step_ended(self, number: int) -> None:
        self._marks.append(self._mark())

    @property
    def warmed_up(self) -> bool:
        return len(self._marks) - 1 > WARM_UP_STEPS

    def steady_rates(self) -> list[float]:
        """Samples per second of each step after the warm-up, or of the last step if the run ended sooner."""
        seconds = self._step_seconds()
        return [self._samples_per_step / step for step in seconds[WARM_UP_STEPS:] or seconds[-1:]]

    def _mark(self) -> Any:
        if self._device == "cuda":
            # The GPU stamps an event when it gets there. Waiting for it instead would stall the next step.
            event = sys.modules["torch"].cuda.Event(enable_timing=True)
            event.record()
            return event
        if self._device == "xla":
            # XLA runs behind the host. This waits for the graphs already sent, and neither cuts nor adds one.
            sys.modules["torch_xla.core.xla_model"].wait_device_ops()
        elif self._device in ("mps", "xpu", "npu"):
            getattr(sys.modules["torch"], self._device).synchronize()
        return time.perf_counter()

    def _step_seconds(self) -> list[float]:
        steps = list(zip(self._marks, self._marks[1:]))
        if self._device == "cuda":
            self._marks[-1].synchronize()
            return [start.elapsed_time(end) / 1000 for start, end in steps]
        return [end - start for start, end in steps]
