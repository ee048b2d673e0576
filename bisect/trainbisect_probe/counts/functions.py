"""Tells a counter of what it cannot see among the operators: waits, whole attention calls and resized storages."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, Callable
from unittest import mock

import torch

from trainbisect_probe.counts import names
from trainbisect_probe.counts.counter import OperatorCounter
from trainbisect_probe.counts.operators import rules_out_flash


@contextlib.contextmanager
def telling(counter: OperatorCounter) -> Iterator[None]:
    def waited(*_args: Any) -> None:
        counter.add(names.HOST_READS)

    def read(_tensor: Any) -> None:
        if not counter.uses_gpu:  # on a GPU these call an operator, which copies
            counter.add(names.HOST_READS)

    def attention(query: Any, key: Any, value: Any, mask: Any = None, *further: Any, **named: Any) -> Any:
        if rules_out_flash(query, key, value, mask, is_causal=any(further[1:])):
            counter.add(names.MASKED_ATTENTION)
        return counter.device.attention(query, key, value, mask, *further, **named)

    library = torch.library.Library("aten", "IMPL")  # its kernels last as long as it does
    for key in ("AutogradCPU", "AutogradCUDA"):
        library.impl("scaled_dot_product_attention", attention, key)
    modules = torch.cuda, getattr(torch, "accelerator", None)
    listeners: list[tuple[Any, str, Callable[..., None]]] = [
        *((owner, "synchronize", waited) for owner in (*modules, torch.cuda.Stream, torch.cuda.Event)),
        *((owner, "empty_cache", waited) for owner in modules),
        *((torch.Tensor, name, read) for name in ("tolist", "numpy", "cpu")),
        (torch.UntypedStorage, "resize_", counter.resized),
    ]
    with contextlib.ExitStack() as patches:
        for owner, name, listener in listeners:
            if hasattr(owner, name):
                patches.enter_context(mock.patch.object(owner, name, _followed_by(getattr(owner, name), listener)))
        yield


def _followed_by(function: Callable[..., Any], listener: Callable[..., None]) -> Callable[..., Any]:
    depth = 0  # under a function mode, as `with torch.device` is one, a method calls itself again by name

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            result = function(*args, **kwargs)
        finally:
            depth -= 1
        if not depth:
            listener(*args[:1])
        return result

    return wrapper
