"""Says when a training has made as many steps as it may."""

from __future__ import annotations

from trainbisect_probe.steps.events import StepListener


class StepLimit(StepListener):
    def __init__(self, most: int | None) -> None:
        self._most = most
        self._steps = 0  # not the step's number, which a resumed training does not count from 0
        self._number: int | None = None

    def training_began(self, device: str, samples_per_step: int) -> None:
        self._steps, self._number = 0, None

    def step_ended(self, number: int) -> None:
        self._steps += number != self._number  # each optimizer of a step ends it again
        self._number = number
        self.wants_to_stop = self._most is not None and self._steps >= self._most
