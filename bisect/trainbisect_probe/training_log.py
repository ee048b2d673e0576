"""Follows one call of `Trainer.train`: its pace, its loss scale and the loss of every step, as it was computed."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable

from trainbisect_probe.step_clock import StepClock

# Reading a loss makes the host wait for the device, so it is done this seldom: the median step never pays for it.
_STEPS_BETWEEN_READS = 200


class TrainingLog:
    """A Trainer callback that adds itself. It ends training after `stop_after` steps, as early stopping would."""

    def __init__(self, trainer: Any, stop_after: int | None) -> None:
        self._trainer = trainer
        self._stop_after = stop_after
        self._stopped = False
        self._parts: list[Any] = []  # the losses of this step's micro-batches
        self._unread: list[tuple[int, list[Any]]] = []
        self._losses: dict[int, float] = {}
        self._logs: dict[int, dict[str, float]] = {}
        self._own_step = vars(trainer).get("training_step")
        trainer.training_step = self._keeping_losses(trainer.training_step)
        self._first_step = _first_step_of(trainer)
        self._clock = StepClock(trainer)
        trainer.add_callback(self)

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith("on_"):
            return lambda *_others, **_named: None
        raise AttributeError(name)

    def on_train_begin(self, *_others: Any, **_named: Any) -> None:
        # The loop starts again when it looks for a batch size that fits.
        self._parts, self._unread, self._losses, self._logs = [], [], {}, {}

    def on_step_end(self, args: Any, state: Any, control: Any, **_named: Any) -> None:
        if len(self._unread) >= _STEPS_BETWEEN_READS:
            self._read()  # before this step joins them: XLA has not computed its loss yet
        self._unread.append((state.global_step, self._parts))
        self._parts = []
        if self._stop_after and len(self._losses) + len(self._unread) >= self._stop_after:
            self._stopped = not control.should_training_stop
            control.should_training_stop = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_named: Any) -> None:
        numbers = {str(name): float(value) for name, value in (logs or {}).items() if isinstance(value, (int, float))}
        self._logs.setdefault(state.global_step, {}).update(numbers)

    def close(self) -> None:
        """Leave the Trainer as it was, since the script may train with it again."""
        callbacks = self._trainer.callback_handler.callbacks
        callbacks[:] = [each for each in callbacks if each is not self and each is not self._clock]
        vars(self._trainer).pop("training_step", None)
        if self._own_step is not None:
            self._trainer.training_step = self._own_step

    def summary(self) -> dict[str, object]:
        self._read()
        args = self._trainer.args
        return {
            "rank": int(args.process_index if hasattr(args, "process_index") else max(0, args.local_rank)),
            "losses": sorted(self._losses.items()),
            "logs": sorted(self._logs.items()),
            "rates": self._clock.steady_rates() if self._losses else [],
            "warmed_up": self._clock.warmed_up,
            "loss_scale": self._first_step and self._first_step.loss_scale,
            "fp16": bool(args.fp16),
            "stopped": self._stopped,
        }

    def _keeping_losses(self, training_step: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(training_step)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            loss = training_step(*args, **kwargs)
            if hasattr(loss, "detach"):
                # Small CPU tensors that stay alive split the heap, which would show as a rise in memory.
                self._parts.append(float(loss.detach().mean()) if loss.device.type == "cpu" else loss.detach().clone())
            elif isinstance(loss, float):
                self._parts.append(loss)
            return loss

        return wrapper

    def _read(self) -> None:
        for step, parts in self._unread:
            self._losses[step] = sum(part if isinstance(part, float) else float(part.cpu().mean()) for part in parts)
        self._unread = []


def _first_step_of(trainer: Any) -> Any:
    try:
        from trainbisect_probe.training import FirstStep
    except ImportError:  # torch before 1.12
        return None
    first_step: Any = FirstStep(trainer)
    # Counting matmuls would make torch.compile trace the user's model a second time.
    first_step._matmuls = contextlib.nullcontext()
    return first_step
