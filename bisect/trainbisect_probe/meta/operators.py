"""Runs one operator: really, where its inputs have values and its results are small, and otherwise for its shapes."""

from __future__ import annotations

import contextlib
from typing import Any

import torch

from trainbisect_probe.counts.operators import OperatorKind, tensors_in, tensors_read
from trainbisect_probe.meta.assumed_values import assumed_result, is_left_as_it_is
from trainbisect_probe.meta.assumptions import refuse
from trainbisect_probe.meta.reads import value_for_host
from trainbisect_probe.meta.shapes import Shape, each_shape, shapes_of
from trainbisect_probe.meta.storages import blank, lose_values, state_of

# The largest results on the GPU that are really computed. Ids and masks must fit, and activations need not.
_MOST_FLOAT_BYTES, _MOST_OTHER_BYTES = 2**20, 2**26
_MOST_FILLED_BYTES = 2**12  # of floats: every weight's state in the optimizer begins as such zeros
_FILLS = ("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full")


def result_of(function: Any, operator: OperatorKind, args: Any, kwargs: Any, inputs: list[Any], on_gpu: bool) -> Any:
    if is_left_as_it_is(operator.name):
        return _without_values(function, operator, args, kwargs, writes=False)
    if all(state_of(each).has_values for each in inputs):
        if not on_gpu:
            return function(*args, **kwargs)
        if operator.written or _is_small(function, operator, args, kwargs, _MOST_FLOAT_BYTES):
            try:
                return function(*args, **kwargs)
            except RuntimeError as error:  # the CPU lacks some kernels that a GPU has
                if not isinstance(error, NotImplementedError) and "not implemented" not in str(error):
                    raise
    elif operator.name in _FILLS and _is_small(function, operator, args, kwargs, _MOST_FILLED_BYTES):
        return function(*args, **kwargs)
    elif operator.name in ("_local_scalar_dense", "equal", "allclose"):
        return value_for_host()
    elif (assumed := assumed_result(function, operator, args, kwargs, inputs)) is not None:
        return assumed
    return _without_values(function, operator, args, kwargs)


def _is_small(function: Any, operator: OperatorKind, args: Any, kwargs: Any, most_float_bytes: int) -> bool:
    if not tensors_read(operator.name, args, kwargs):
        with contextlib.suppress(RuntimeError):  # the real kernel will say what is wrong
            return all(
                each.bytes <= (most_float_bytes if each.dtype.is_floating_point else _MOST_OTHER_BYTES)
                for each in each_shape(shapes_of(function, operator, args, kwargs))
            )
    return True


def written_by(operator: OperatorKind, args: Any, kwargs: Any) -> list[Any]:
    return [args[at] if at < len(args) else kwargs.get(name) for at, name in operator.written]


def _without_values(function: Any, operator: OperatorKind, args: Any, kwargs: Any, writes: bool = True) -> Any:
    written, returns = written_by(operator, args, kwargs), function._schema.returns
    targets = tensors_in(written)
    if kwargs and any(each.numel() == 0 for each in targets):  # `out` gets its size from the operator
        for target, shape in zip(targets, each_shape(shapes_of(function, operator, args, kwargs))):
            target.set_(blank(*shape))
    for each in targets if writes else ():
        lose_values(each)
    if written and all(each.alias_info for each in returns):
        return None if not returns else written[0] if len(returns) == 1 else tuple(written)
    if read := tensors_read(operator.name, args, kwargs):
        return _selected(function, operator, args, read)
    try:
        return _blanks(shapes_of(function, operator, args, kwargs))
    except NotImplementedError:
        refuse(f"calls {operator.name}, whose result's shape this torch cannot tell without data")


def _selected(function: Any, operator: OperatorKind, args: Any, read: list[Any]) -> Any:
    """For an operator whose result has as many elements as a mask says."""
    if operator.name.startswith("index_put"):
        return _blanks(shapes_of(torch.ops.aten.clone.default, operator, args[:1], {}))
    if operator.name == "masked_select" and state_of(args[1]).has_values:
        count = int(args[1].expand(torch.broadcast_shapes(args[0].shape, args[1].shape)).sum())
        return blank((count,), (1,), args[0].dtype)
    if operator.name != "index" or not all(state_of(each).has_values for each in read):
        refuse(f"gives {operator.name} values that are not computed here, so the shape of its result is unknown")
    places = [
        part
        for each in args[1]
        for part in (each.nonzero().unbind(1) if each is not None and each.dtype is torch.bool else [each])
    ]
    return _blanks(shapes_of(function, operator, (args[0], places), {}))


def _blanks(shapes: Any) -> Any:
    if isinstance(shapes, Shape):
        return blank(*shapes)
    return type(shapes)(map(_blanks, shapes)) if isinstance(shapes, (list, tuple)) else shapes
