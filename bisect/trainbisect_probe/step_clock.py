"""A step clock for a Trainer in one call. Users' benchmarks import it under this name, so it must stay."""

from __future__ import annotations

from typing import Any

from trainbisect_probe.steps import clock
from trainbisect_probe.steps.clock import WARM_UP_STEPS
from trainbisect_probe.steps.events import StepEvents
from trainbisect_probe.steps.trainer import TrainerFeed

__all__ = ["WARM_UP_STEPS", "StepClock"]


def StepClock(trainer: Any) -> clock.StepClock:
    """Call it before `train` starts its loop."""
    made = clock.StepClock()
    TrainerFeed(trainer, StepEvents(made))
    return made
