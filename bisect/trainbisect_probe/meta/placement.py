"""Makes tensors say that they are on the GPU, and moves them there and back."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

import torch

from trainbisect_probe.meta.reads import StandIn
from trainbisect_probe.meta.storages import lose_values, state_of

GPU = torch.device("cuda", 0)
# torch's own code names the CPU, with no index, wherever it means the device of some other tensor.
HOST = torch.device("cpu", 0)


def pretend_placement() -> None:
    tensors, real_device = torch.Tensor, torch.Tensor.device.__get__
    tensors.device = property(lambda tensor: GPU if state_of(tensor).on_gpu else real_device(tensor))
    tensors.is_cuda = property(lambda tensor: state_of(tensor).on_gpu)
    tensors.is_cpu = property(lambda tensor: tensor.device.type == "cpu")
    tensors.get_device = lambda tensor: 0 if tensor.is_cuda else -1
    tensors.to = functools.partialmethod(_to, tensors.to)
    tensors.cuda = lambda tensor, device=None, non_blocking=False, **_format: tensor.to(GPU, non_blocking=non_blocking)
    tensors.cpu = lambda tensor, **options: tensor.to("cpu", **options)
    tensors.type_as = lambda tensor, other: tensor.to(other)
    tensors.pin_memory = lambda tensor, *_device: tensor
    tensors.record_stream = lambda _tensor, _stream: None
    _make_on_host_first()
    _hide_gpu_from_compiled_code()


def _to(tensor: Any, to: Callable[..., Any], *args: Any, copy: bool = False, **named: Any) -> Any:
    if args and isinstance(args[0], torch.Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    elif args and type(args[0]) is int:
        args = (GPU, *args[1:])
    device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **named)
    options = {"dtype": dtype or tensor.dtype, "memory_format": layout or torch.preserve_format}
    if device is None or device.type == tensor.device.type:
        return to(tensor, copy=copy, **options)
    if device.type not in ("cpu", "cuda"):
        return to(tensor, device, **options)
    place = GPU if device.type == "cuda" else HOST
    return torch.ops.aten._to_copy.default(tensor, device=place, non_blocking=non_blocking, **options)


def _make_on_host_first() -> None:
    """These copy Python's data to the device where no mode can see it."""
    importlib.import_module("torch.utils._device")._device_constructors()  # which keeps the functions themselves

    def making(make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def made(*args: Any, device: Any = None, requires_grad: bool = False, **named: Any) -> Any:
            like = next((each for each in args if isinstance(each, torch.Tensor)), None)
            if device is None:
                device = _default_device() if like is None else like.device
            named.pop("pin_memory", None)
            tensor = make(*args, device="cpu" if like is None else None, **named)
            data = args[-1] if args else None
            if any(type(each) is StandIn for each in (data if isinstance(data, (list, tuple)) else [data])):
                lose_values(tensor)
            tensor = tensor if device is None else tensor.to(device)
            return tensor.requires_grad_() if requires_grad else tensor

        return made

    for owner, name in ((torch, "tensor"), (torch, "as_tensor"), (torch, "asarray"), (torch.Tensor, "new_tensor")):
        setattr(owner, name, making(getattr(owner, name)))


def _default_device() -> Any:
    """That of the innermost `with torch.device`, or of `torch.set_default_device`."""
    modes = reversed(torch.overrides._get_current_function_mode_stack())
    return next((mode.device for mode in modes if type(mode).__name__ == "DeviceContext"), None)


def _hide_gpu_from_compiled_code() -> None:
    wrapper, grouped, generator = (
        torch.Tensor._make_wrapper_subclass,
        torch._C._group_tensors_by_device_and_dtype,
        torch.Generator,
    )

    def wrapper_on_host(*args: Any, **named: Any) -> Any:
        return wrapper(*args, **{**named, "device": "cpu"} if named.get("device") == GPU else named)

    def grouped_where_they_are(*args: Any, **named: Any) -> Any:
        return {(group[0][0][0].device, dtype): group for (_, dtype), group in grouped(*args, **named).items()}

    class Generators(type):
        def __call__(cls, device: Any = None) -> Any:
            return generator("cpu")

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, generator)

    torch.Tensor._make_wrapper_subclass = staticmethod(wrapper_on_host)
    torch._C._group_tensors_by_device_and_dtype = grouped_where_they_are
    torch.Generator = Generators("Generator", (), {})
