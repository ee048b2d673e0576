"""Sees each call of a function of torch from Python, for what its operators no longer show."""

from __future__ import annotations

import threading
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from trainbisect_probe.counts.operators import tensors_in
from trainbisect_probe.meta.reads import StandIn
from trainbisect_probe.meta.storages import lose_values, state_of

_thread = threading.local()


class TorchCalls(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Without a GPU, torch does not know which device a bare number means.
        if args and type(args[0]) is int and function in (torch.device, torch._C._nn._parse_to):
            args = (f"cuda:{args[0]}", *args[1:])
        if kwargs and type(kwargs.get("device")) is int:
            kwargs = {**kwargs, "device": "cuda"}
        _thread.arguments = args
        try:
            result = function(*args, **(kwargs or {}))
        finally:
            _thread.arguments = ()
        if StandIn in map(type, args):
            for each in tensors_in([args[0] if function.__name__ == "__setitem__" else result]):
                lose_values(each)
        return result


def is_called_with_a_gpu_tensor() -> bool:
    """What torch then makes for itself is meant to lie beside that tensor."""
    return any(state_of(each).on_gpu for each in tensors_in(getattr(_thread, "arguments", ())))
