"""Feeds step events from a transformers Trainer of any version."""

from __future__ import annotations

import functools
from typing import Any, Callable

from trainbisect_probe.steps.events import StepEvents


class TrainerFeed:
    """A Trainer callback that adds itself. Make it before `train` starts its loop."""

    def __init__(self, trainer: Any, events: StepEvents) -> None:
        self.stopped_early = False
        self._trainer = trainer
        self._events = events
        self._own_step = vars(trainer).get("training_step")
        trainer.add_callback(self)

    def feed_losses(self) -> None:
        """No callback is told the loss, so this wraps `training_step`."""
        training_step = self._trainer.training_step

        @functools.wraps(training_step)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            loss = training_step(*args, **kwargs)
            self._events.loss_computed(loss)
            return loss

        self._trainer.training_step = wrapper

    def close(self) -> None:
        """Leave the Trainer as it was, since the script may train with it again."""
        callbacks = self._trainer.callback_handler.callbacks
        callbacks[:] = [each for each in callbacks if each is not self]
        vars(self._trainer).pop("training_step", None)
        if self._own_step is not None:
            self._trainer.training_step = self._own_step

    def __getattr__(self, name: str) -> Callable[..., None]:
        # Stands in for TrainerCallback, whose events vary by version, without importing transformers.
        if name.startswith("on_"):
            return lambda *_others, **_named: None
        raise AttributeError(name)

    def on_train_begin(self, args: Any, *_others: Any, **_named: Any) -> None:
        samples_per_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        self._events.training_began(args.device.type, samples_per_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_named: Any) -> None:
        if self._events.step_ended(state.global_step):
            self.stopped_early = not control.should_training_stop
            control.should_training_stop = True  # as early stopping would

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_named: Any) -> None:
        numbers = {str(name): float(value) for name, value in (logs or {}).items() if isinstance(value, (int, float))}
        self._events.values_logged(state.global_step, numbers)
