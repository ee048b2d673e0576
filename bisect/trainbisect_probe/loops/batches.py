"""The size of a batch, read from the shapes of its tensors, which the host knows without asking the device."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_DEEPEST = 3
_MOST_PARTS = 8  # a longer list holds samples, which are all alike


class Batch(NamedTuple):
    samples: int = 0  # 0 where it is not known
    tokens: int = 0  # with padding


NO_BATCH = Batch()


def size_of(batch: Any) -> Batch:
    torch = sys.modules["torch"]
    tensor = _main_tensor(batch, torch.Tensor, _DEEPEST)
    if tensor is None or getattr(tensor, "is_nested", False):
        return NO_BATCH
    shape = tensor.shape
    has_tokens = len(shape) == 2 and tensor.dtype in (torch.int64, torch.int32)
    return Batch(shape[0], shape[0] * shape[1] if has_tokens else 0)


def total(batches: list[Batch]) -> Batch:
    if len(batches) > 1:
        return Batch(*map(sum, zip(*batches)))
    return batches[0] if batches else NO_BATCH


def _main_tensor(value: Any, tensor_type: Any, depth: int) -> Any:
    """The token ids, or else the first tensor that can hold several samples. One of one dimension may be one sample."""
    if isinstance(value, tensor_type):
        return value if value.dim() > 1 else None
    if isinstance(value, (list, tuple)):
        parts: Iterable[Any] = value
    elif isinstance(value, Mapping):
        parts = [value["input_ids"]] if "input_ids" in value else value.values()
    else:
        return None
    for part in itertools.islice(parts, _MOST_PARTS if depth else 0):
        if (tensor := _main_tensor(part, tensor_type, depth - 1)) is not None:
            return tensor
    return None
