"""Sees the dtype that matrix multiplications really run in, whatever the flags say."""

from __future__ import annotations

import re
import sys
from collections import Counter
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# For each function, the position of an operand whose last dimension is the one that is summed over.
_LEFT_OPERAND = {"linear": 0, "matmul": 0, "__matmul__": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
_XLA_TYPES = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"}


class Matmuls(TorchFunctionMode):  # type: ignore[misc]
    """While entered, counts multiply-adds by the dtype of their result, which is the one that autocast chose."""

    def __init__(self) -> None:
        super().__init__()
        self.work: Counter[str] = Counter()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        left = _LEFT_OPERAND.get(getattr(func, "__name__", ""))
        if left is not None and left < len(args) and isinstance(result, torch.Tensor) and result.is_floating_point():
            self.work[_dtype(result)] += result.numel() * args[left].shape[-1]
        return result

    @property
    def dtype(self) -> str | None:
        """The dtype that did most of the work: models keep a few small products in fp32 on purpose."""
        return self.work.most_common(1)[0][0] if self.work else None

    @property
    def bits(self) -> int | None:
        return None if self.dtype is None else int(torch.finfo(getattr(torch, self.dtype)).bits)


def _dtype(tensor: Any) -> str:
    if tensor.device.type == "xla":
        # Under XLA_USE_BF16, which accelerate sets, a tensor says float32 while the device holds bfloat16.
        describe = getattr(sys.modules["torch_xla"]._XLAC, "_get_xla_tensor_debug_info", None)
        held = re.search(r"XLA Shape: (\w+)\[", describe(tensor)) if describe else None
        if held and held[1] in _XLA_TYPES:
            return _XLA_TYPES[held[1]]
    return str(tensor.dtype).rpartition(".")[2]
