"""Watches the first training step of any Trainer, with no help from it."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable

from trainbisect_probe.steps.matmuls import Matmuls


class FirstBackward(BaseException):
    """Ends training once the first step has been seen. Like an interrupt, it passes through `except Exception`."""


class FirstStep:
    """The loss scale and the matmul dtype of a Trainer's first step. Make it before `train` starts its loop.

    It wraps methods of this one object, so a subclass's overrides are watched too, and it takes the wrappers off after
    one step, so later steps pay nothing. With `stop`, `train` raises `FirstBackward` as soon as both are known.
    """

    def __init__(self, trainer: Any, *, stop: bool = False, matmuls: bool = True) -> None:
        self._trainer = trainer
        self._stop = stop
        self._accumulation = int(trainer.args.gradient_accumulation_steps)
        self._matmuls = Matmuls()
        self._counting: Any = self._matmuls if matmuls else contextlib.nullcontext()
        # Kept as tensors and read later: reading one now would split XLA's graph and add a compilation.
        self._gradient: Any = None
        self._loss: Any = None
        self._reported_loss: Any = None
        _wrap_once(trainer, "training_step", self._watch_step)

    @property
    def matmul_dtype(self) -> str | None:
        return self._matmuls.dtype

    @property
    def matmul_bits(self) -> int | None:
        return self._matmuls.bits

    @property
    def loss_scale(self) -> float | None:
        """The gradient that reached the loss: the scaler's factor, or 1 without one. None if none was seen."""
        if self._gradient is None:
            return None
        # Under DataParallel the loss has an element for each GPU, and their mean divides the gradient among them.
        scale = float(self._gradient.cpu().double().sum())
        if self._accumulation > 1 and self._loss_was_divided():
            scale *= self._accumulation
        # Dividing by the accumulation steps in fp32 and multiplying back is exact to six digits only.
        nearest = round(scale) if abs(scale) < float("inf") else 0
        return float(nearest) if abs(scale - nearest) <= 1e-6 * nearest else scale

    def _loss_was_divided(self) -> bool:
        """Whether the Trainer divided the loss by the accumulation steps. Newer ones leave that to some models."""
        if self._reported_loss is None:
            return True
        computed, reported = (abs(float(loss.cpu().double().mean())) for loss in (self._loss, self._reported_loss))
        return not abs(reported - computed) < abs(reported - computed / self._accumulation)

    def _watch_step(self, training_step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Only now, since evaluation also computes a loss, and may come first.
        unwrap = _wrap_once(self._trainer, "compute_loss", self._watch_loss)
        try:
            reported = training_step(*args, **kwargs)
        finally:
            unwrap()
        if self._accumulation > 1 and hasattr(reported, "detach"):
            self._reported_loss = reported.detach().clone()
        if self._stop:
            raise FirstBackward
        return reported

    def _watch_loss(self, compute_loss: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self._counting:
            result = compute_loss(*args, **kwargs)
        loss = result[0] if isinstance(result, tuple) else result
        if getattr(loss, "requires_grad", False):
            if self._accumulation > 1:
                self._loss = loss.detach().clone()
            loss.register_hook(self._watch_gradient)
        return result

    def _watch_gradient(self, gradient: Any) -> None:
        self._gradient = gradient.detach()
        if self._stop and self._accumulation == 1:
            raise FirstBackward


def _wrap_once(owner: Any, name: str, watch: Callable[..., Any]) -> Callable[[], None]:
    """Send the next call of a method through `watch(method, ...)`. Returns a function that cancels that."""
    method = getattr(owner, name)
    was_own = name in vars(owner)
    watched = False

    def unwrap() -> None:
        if vars(owner).get(name) is not wrapper:
            return
        if was_own:
            setattr(owner, name, method)
        else:
            delattr(owner, name)

    # The Trainer inspects signatures to decide which arguments to pass.
    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal watched
        if watched:  # Someone else has wrapped this wrapper, so it could not be taken off.
            return method(*args, **kwargs)
        watched = True
        unwrap()
        return watch(method, *args, **kwargs)

    setattr(owner, name, wrapper)
    return unwrap
