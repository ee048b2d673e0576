"""Detects autocast and loss scaling from what the code does, since the flags for them differ between versions."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

import torch

from trainbisect_probe.behaviour.tensors import dtype_name, local_part

_SCALING = ("MulBackward", "DivBackward", "ToCopyBackward", "CopyBackwards", "CloneBackward")


class Autocasts(threading.local):
    """The autocast that the code asked for. torch turns CUDA's off where there is no GPU, so its state cannot tell."""

    def __init__(self) -> None:
        self._entered: list[str] = []

    @property
    def current(self) -> str:
        return self._entered[-1] if self._entered else ""

    def install(self) -> None:
        autocast = getattr(torch, "autocast", None)
        if autocast is None:
            return
        create, enter, leave = autocast.__init__, autocast.__enter__, autocast.__exit__
        signature = inspect.signature(create)

        @functools.wraps(create)
        def created(context: Any, *args: Any, **kwargs: Any) -> None:
            create(context, *args, **kwargs)
            context.trainbisect_asked = signature.bind(context, *args, **kwargs).arguments.get("enabled", True)

        @functools.wraps(enter)
        def entered(context: Any) -> Any:
            result = enter(context)
            self._entered.append(_described(context))
            return result

        @functools.wraps(leave)
        def left(context: Any, *args: Any, **kwargs: Any) -> Any:
            del self._entered[-1:]
            return leave(context, *args, **kwargs)

        autocast.__init__, autocast.__enter__, autocast.__exit__ = created, entered, left


def _described(context: Any) -> str:
    enabled = getattr(context, "_enabled", True)
    if not getattr(context, "trainbisect_asked", enabled):
        return ""
    state = f"{dtype_name(getattr(context, 'fast_dtype', ''))} on {getattr(context, 'device', 'cuda')}"
    return state if enabled else f"{state}, which torch ignores on this machine"


def watch_loss_gradient(root: Any, seen: Callable[[Any], None]) -> None:
    """Pass on the gradient that reaches the loss, which is whatever was multiplied and divided to give `root`."""
    node = root.grad_fn if root.numel() == 1 else None
    while node is not None and type(node).__name__.startswith(_SCALING):
        sources = [source for source, _ in node.next_functions if source is not None]
        if len(sources) != 1:
            break
        node = sources[0]

    def reached(inputs: Any, outputs: Any) -> None:
        if outputs and outputs[0] is not None and outputs[0].numel() == 1:
            seen(local_part(outputs[0]))

    if node is not None:
        node.register_hook(reached)
