"""Applies CUDA's autocast, whose lists of operators differ from the CPU's.

torch itself turns it on and off, and says which operators it covers. But its kernels cast only what is really on a GPU.
"""

from __future__ import annotations

import functools
import warnings
from typing import Any, Callable

import torch

from trainbisect_probe.counts.operators import tensors_in
from trainbisect_probe.meta.storages import state_of
from trainbisect_probe.wrapping import wrap

_KEY = "AutocastCUDA"
# As in torch's manual of autocast. Every other operator that it covers runs in fp32.
_IN_HALF = {
    "addbmm",
    "addmm",
    "addmv",
    "addr",
    "baddbmm",
    "bmm",
    "chain_matmul",
    "einsum",
    "linalg_multi_dot",
    "linear",
}
_IN_HALF |= {"linalg_vecdot", "matmul", "mm", "mv", "prelu"}
_IN_HALF_IF_NAMED = ("conv", "_cell", "attention", "_rnn")
_IN_WIDEST = {"addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "grid_sampler", "index_put"}
_IN_WIDEST |= {"tensordot", "scatter_add"}
_FORBIDDEN = "binary_cross_entropy"  # torch's own kernel raises the error

_weights: dict[int, tuple[Any, Any]] = {}  # each is cast once within a region of autocast


def pretend_autocast(library: Any) -> None:
    key = torch._C._dispatch_key_parse(_KEY)
    for registered in torch._C._dispatch_get_registrations_for_dispatch_key(_KEY):
        namespace, _, whole_name = registered.partition("::")
        name, _, overload = whole_name.partition(".")
        if namespace == "aten" and name != _FORBIDDEN and hasattr(torch.ops.aten, name):
            function = getattr(getattr(torch.ops.aten, name), overload or "default")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that it replaces a kernel
                library.impl(whole_name, functools.partial(_cast_and_call, function, name, key), _KEY)
    torch._C._dispatch_tls_set_dispatch_key_included(key, True)  # a tensor on a real GPU would bring it along
    wrap([torch], "clear_autocast_cache", _forget_weights)


def _forget_weights(clear: Callable[[], None]) -> None:
    _weights.clear()
    clear()


def _cast_and_call(function: Any, name: str, key: Any, /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
        eligible = list(filter(_is_eligible, tensors_in(args)))
        if not eligible:
            return function(*args, **kwargs)
        takes = [each.name for each in function._schema.arguments]
        if "dtype" in takes:  # a sum or a softmax, which reads half precision and gives fp32
            is_given = takes.index("dtype") < len(args) or "dtype" in kwargs
            return function(*args, **kwargs, **({} if is_given else {"dtype": torch.float32}))
        if name in _IN_HALF or any(part in name for part in _IN_HALF_IF_NAMED):
            dtype = _half()
        else:
            dtype = _half() if name in _IN_WIDEST and all(e.dtype is _half() for e in eligible) else torch.float32
        return function(*_cast(args, dtype), **kwargs)


def _half() -> Any:
    return torch.get_autocast_dtype("cuda") if hasattr(torch, "get_autocast_dtype") else torch.get_autocast_gpu_dtype()


def _is_eligible(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() and tensor.dtype is not torch.float64 and state_of(tensor).on_gpu)


def _cast(value: Any, dtype: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_cast(each, dtype) for each in value]
    if not (isinstance(value, torch.Tensor) and _is_eligible(value)) or value.dtype is dtype:
        return value
    is_a_weight = value.dtype is torch.float32 and value.requires_grad and value.is_leaf and not value._is_view()
    if not (is_a_weight and torch.is_autocast_cache_enabled()):
        return value.to(dtype)
    if id(value) not in _weights:
        _weights[id(value)] = value, value.to(dtype)
    return _weights[id(value)][1]
