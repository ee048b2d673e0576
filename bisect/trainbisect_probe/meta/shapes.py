"""Works out the shapes of an operator's results with torch's meta kernels, which its fake tensors use too."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from trainbisect_probe.counts.operators import OperatorKind

_META = torch.device("meta")


class Shape(NamedTuple):
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any

    @property
    def bytes(self) -> int:
        return int(torch.Size(self.sizes).numel() * self.dtype.itemsize)


_known: dict[Any, Any] = {}  # a model repeats its layers, and a training its steps


def shapes_of(function: Any, operator: OperatorKind, args: Any, kwargs: Any) -> Any:
    """The result, with a Shape for each tensor. It raises RuntimeError where that cannot be told."""
    if operator.name.startswith("_foreach_"):  # older versions have meta kernels for only some of these
        is_reduction = operator.name in ("_foreach_norm", "_foreach_max")
        return [Shape((), (), each.dtype) if is_reduction else _described(each) for each in args[0]]
    if operator.name == "_grouped_mm":  # whose meta kernel takes only bf16, though a GPU takes more
        return _of_grouped_product(*args[:3])
    key = function, _described(args, as_key=True), tuple(kwargs), _described(tuple(kwargs.values()), as_key=True)
    if key not in _known:
        named = {name: _META if name == "device" else _on_meta(value) for name, value in kwargs.items()}
        _known[key] = _described(function(*_on_meta(args), **named))
    return _known[key]


def _of_grouped_product(left: Any, right: Any, offsets: Any = None) -> Any:
    groups = [len(left if offsets is None else offsets)] if left.dim() == right.dim() else []
    return _described(torch.empty(*groups, left.shape[-2], right.shape[-1], dtype=left.dtype, device=_META))


def each_shape(shapes: Any) -> list[Shape]:
    if isinstance(shapes, Shape):
        return [shapes]
    return [each for part in shapes for each in each_shape(part)] if isinstance(shapes, (list, tuple)) else []


def _described(value: Any, as_key: bool = False) -> Any:
    if isinstance(value, torch.Tensor):
        return Shape(value.shape, value.stride(), value.dtype)
    if isinstance(value, (list, tuple)):
        return (tuple if as_key else type(value))([_described(each, as_key) for each in value])
    return (type(value), value) if as_key else value  # 1, 1.0 and True are equal, but give other dtypes


def _on_meta(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=_META)
    return type(value)(map(_on_meta, value)) if isinstance(value, (list, tuple)) else value
