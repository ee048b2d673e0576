"""What the host gets when it reads a tensor that has no values: a stand-in that may be logged, and decides nothing."""

from __future__ import annotations

import functools
import importlib
import math
import os
import sys
import threading
import traceback
from typing import Any, Callable, NoReturn

import torch

from trainbisect_probe.counts.stacks import DISPATCHING, TORCH_AND_PROBE, calling_stack
from trainbisect_probe.meta.assumptions import assume, refuse
from trainbisect_probe.meta.branches import harmless_answer, only_reports_a_number
from trainbisect_probe.meta.plain_numbers import Flow
from trainbisect_probe.meta.storages import state_of

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_PYTHON = os.path.dirname(os.__file__) + os.sep
_thread = threading.local()
_flow = Flow()


def _decide(*_operands: Any) -> bool:
    file, _, line = calling_stack(DISPATCHING)[-1]
    answer = harmless_answer(file, line)
    if answer is None:
        _refuse()
    assume("a test of a value that only logs, saves or raises an error does none of that")
    return answer


def _refuse(*_operands: Any) -> NoReturn:
    refuse("depends on a value that is not computed here, as it comes from the weights or from a large tensor")


def _as_float(_value: Any) -> float:
    _guard_decisions()
    return 1.0


def _guard_decisions() -> None:
    """At a read. A line that may decide on a plain number which was made of it is refused, if it is ever reached."""
    stack = calling_stack()
    _flow.read(reversed(stack))
    if any(line in _flow.deciding.get(file, ()) for file, _, line in stack[-2:]):
        _refuse()
    if _flow.handing_on or any(_flow.deciding.values()):
        sys.settrace(_trace_call)
        _trace_running_frames()


def _trace_running_frames() -> None:
    for frame, _ in traceback.walk_stack(None):
        frame.f_trace = _trace_line if _flow.deciding.get(frame.f_code.co_filename) else None


def _trace_call(frame: Any, _event: str, _value: Any) -> Any:
    file, caller = frame.f_code.co_filename, frame.f_back
    place = caller and (caller.f_code.co_filename, caller.f_lineno)
    if place in _flow.handing_on and not _is_plumbing(file):
        _flow.enter(place, file, frame.f_code.co_name, frame.f_code.co_firstlineno)
        _trace_running_frames()
    return _trace_line if _flow.deciding.get(file) else None


def _trace_line(frame: Any, event: str, _value: Any) -> Any:
    if event == "line" and frame.f_lineno in _flow.deciding[frame.f_code.co_filename]:
        _refuse()
    return _trace_line


def _is_plumbing(file: str) -> bool:
    """What Python, torch and numpy do with a number changes no step's work."""
    is_installed = "-packages" + os.sep in file
    return file.startswith(TORCH_AND_PROBE) or (
        f"{os.sep}numpy{os.sep}" in file if is_installed else file.startswith(_PYTHON)
    )


def _as_int(_value: Any) -> int:
    file, _, line = calling_stack()[-1]
    return 1 if only_reports_a_number(file, line) else _refuse()


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def compare(stand_in: Any, other: Any) -> Any:
        if isinstance(other, torch.Tensor):
            return NotImplemented
        return getattr(1.0, name)(other) if isinstance(other, float) and not math.isfinite(other) else _decide()

    return compare


def _same(stand_in: Any, *others: Any) -> Any:
    return NotImplemented if any(isinstance(each, torch.Tensor) for each in others) else stand_in


StandIn = type(
    "StandIn",
    (float,),
    {
        **{f"__{side}{name}__": _same for name in _ARITHMETIC for side in ("", "r")},
        **{f"__{name}__": _same for name in ("neg", "pos", "abs", "round")},
        **{f"__{name}__": _comparison(f"__{name}__") for name in ("lt", "le", "gt", "ge", "eq", "ne")},
        **{f"__{name}__": _as_int for name in ("int", "index", "trunc", "floor", "ceil")},
        "__bool__": _decide,
        "__format__": lambda _stand_in, form: format(1 if form.endswith("d") else 1.0, form),
        "__float__": _as_float,
        "__hash__": float.__hash__,
        "__reduce__": lambda _stand_in: (float, (1.0,)),
    },
)


def value_for_host() -> Any:
    """For an operator that gives the host a value. Only `item` and its like can hand on a stand-in."""
    return 1 if getattr(_thread, "is_reading", False) else _decide()


def give_stand_ins() -> None:
    tensors = torch.Tensor
    item, tolist, numpy, text = tensors.item, tensors.tolist, tensors.numpy, tensors.__repr__

    def stand_in(tensor: Any) -> Any:
        assume("a value that is only logged is 1")
        _guard_decisions()
        _thread.is_reading = True
        try:
            item(tensor)  # so that the read is counted
        finally:
            _thread.is_reading = False
        return StandIn(1.0)

    def on_host(tensor: Any) -> Any:
        return tensor.to("cpu") if state_of(tensor).on_gpu else tensor

    def listed(tensor: Any) -> Any:
        on_host(tensor)
        _guard_decisions()
        return functools.reduce(lambda inner, size: [inner] * size, reversed(tensor.shape), StandIn(1.0))

    tensors.item = _either(item, stand_in)
    tensors.__float__ = _either(tensors.__float__, lambda tensor: _as_float(stand_in(tensor)))
    tensors.__int__ = _either(tensors.__int__, lambda tensor: _as_int(stand_in(tensor)))
    tensors.__index__ = _either(tensors.__index__, _refuse)
    tensors.tolist = _either(lambda tensor: tolist(on_host(tensor)), listed)
    tensors.numpy = _either(numpy, lambda tensor, **_options: _array(tensor.shape))
    tensors.__repr__ = _either(text, lambda tensor, **_options: f"tensor(..., size={tuple(tensor.cpu().shape)})")


def _either(with_values: Callable[..., Any], without: Callable[..., Any]) -> Callable[..., Any]:
    def method(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return (with_values if state_of(tensor).has_values else without)(tensor, *args, **kwargs)

    return method


def _array(shape: Any) -> Any:
    """numpy hands its class on to what is computed from it."""
    numpy = importlib.import_module("numpy")

    def wrap(array: Any, result: Any, call: Any = None, is_scalar: bool = False) -> Any:
        is_assumed = call and call[0].__name__ in ("isfinite", "isnan", "isinf")
        return result.view(numpy.ndarray if is_assumed else type(array))

    methods = {"__bool__": _decide, "__int__": _as_int, "__index__": _refuse, "__float__": _as_float}
    kind = type("StandIns", (numpy.ndarray,), {**methods, "item": lambda _array: StandIn(1.0), "__array_wrap__": wrap})
    assume("a value that is only logged is 1")
    _guard_decisions()
    return numpy.broadcast_to(numpy.float32(1), tuple(shape)).view(kind)
