"""The two things that are assumed about values: all are finite, and experts get equal shares of the tokens."""

from __future__ import annotations

import math
import re
import sys
from typing import Any

import torch

from trainbisect_probe.counts.operators import OperatorKind
from trainbisect_probe.meta.assumptions import assume
from trainbisect_probe.meta.shapes import Shape, shapes_of
from trainbisect_probe.meta.storages import blank, own_state, state_of

_FINITE = "every value is finite, so a scaler skips no step"
_LOGIC = re.compile(r"any|all|mul|(?:logical|bitwise)_(?:not|and|or)")
_ROUTER = re.compile(r"(?i:expert|router)|Mo[Ee]|MOE|Gat(?:e$|ing)|(?:^|_)(?:moe|gate$|gating)")
_MOST_ELEMENTS_KEPT = 2**16


def is_left_as_it_is(name: str) -> bool:
    """The scaler's check and its update change nothing while all is finite."""
    is_scalers = name in ("_amp_foreach_non_finite_check_and_unscale_", "_amp_update_scale_")
    if is_scalers:
        assume(_FINITE)
    return is_scalers


def assumed_result(function: Any, operator: OperatorKind, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
    """For an operator with an input that has no values. None where nothing is assumed."""
    name = operator.name
    if operator.written:
        return None
    if name in ("topk", "argmax") and _is_called_by_a_router():
        return _equal_shares(name, args, shapes_of(function, operator, args, kwargs))
    if (constant := _test_of_finiteness(name, args)) is not None:
        assume(_FINITE)
    elif all(state_of(each).constant is not None for each in inputs):
        constant = _of_constants(function, name, args, kwargs)
    return None if constant is None else _filled(shapes_of(function, operator, args, kwargs), constant)


def _test_of_finiteness(name: str, args: Any) -> float | None:
    if name in ("isnan", "isinf", "isposinf", "isneginf"):
        return False
    if name in ("eq", "ne") and args[0] is args[1]:  # torch.isfinite is made of these two
        return name == "eq"
    if name in ("eq", "ne") and isinstance(args[1], float) and math.isinf(args[1]):
        return name == "ne"
    return None


def _of_constants(function: Any, name: str, args: Any, kwargs: Any) -> float | None:
    if not (_LOGIC.fullmatch(name) or (name == "sum" and not state_of(args[0]).constant)):
        return None
    small = (
        torch.full([1] * each.dim(), state_of(each).constant, dtype=each.dtype, device="cpu")
        if isinstance(each, torch.Tensor)
        else each
        for each in args
    )
    constant: float = function(*small, **kwargs).item()
    return constant


def _filled(shape: Shape, constant: float) -> Any:
    if math.prod(shape.sizes) <= _MOST_ELEMENTS_KEPT:
        return torch.empty_strided(shape.sizes, shape.strides, dtype=shape.dtype, device="cpu").fill_(constant)
    own_state(tensor := blank(*shape)).constant = constant
    return tensor


def _is_called_by_a_router() -> bool:
    """By the names of the innermost module, and of the functions that it has called."""
    frame: Any = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if _ROUTER.search(code.co_name):
            return True
        if code.co_varnames[:1] == ("self",) and isinstance(module := frame.f_locals.get("self"), torch.nn.Module):
            return any(map(_ROUTER.search, (type(module).__name__, *vars(module), *module._modules)))
        frame = frame.f_back
    return False


def _equal_shares(name: str, args: Any, shapes: Any) -> Any:
    """The tokens go to the experts in turn."""
    dimension = (args[2:] if name == "topk" else args[1:]) or (-1,)
    if dimension[0] not in (-1, args[0].dim() - 1):
        return None
    assume("experts get equal shares of the tokens")
    sizes = (shapes[1] if name == "topk" else shapes).sizes
    chosen = (torch.arange(math.prod(sizes), device="cpu") % args[0].shape[-1]).view(sizes)
    return (blank(*shapes[0]), chosen) if name == "topk" else chosen
