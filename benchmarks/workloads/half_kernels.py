"""Supplies the half-precision CPU kernels that an old torch lacks, by computing in fp32 and rounding."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

_MISSING = re.compile(r"not implemented for '(Half|BFloat16)'")
_HALVES = {"Half": torch.float16, "BFloat16": torch.bfloat16}


class HalfKernels(TorchDispatchMode):  # type: ignore[misc]
    """It works below the tracer, so an exported graph has the model's own operators and none of these casts."""

    def __init__(self) -> None:
        super().__init__()
        self.supplied: set[str] = set()

    def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return operator(*args, **(kwargs or {}))
        except RuntimeError as error:
            missing = _MISSING.search(str(error))
            if missing is None:
                raise
        half = _HALVES[missing[1]]
        # A real kernel would refuse these, and widening them all would hide that. A scalar tensor counts as a number.
        dtypes = {each.dtype for each in tree_flatten((args, kwargs))[0] if _is_float(each) and each.dim()}
        if len(dtypes) > 1:
            raise RuntimeError(f"{operator} was given mixed dtypes: {', '.join(sorted(map(str, dtypes)))}")
        self.supplied.add(str(operator))
        result = operator(*_cast(args, half, torch.float32), **_cast(kwargs or {}, half, torch.float32))
        if str(operator).split(".")[1].endswith("_"):
            return args[0].copy_(result)
        return _cast(result, torch.float32, half)


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def _cast(values: Any, source: Any, target: Any) -> Any:
    return tree_map(lambda each: each.to(target) if _is_float(each) and each.dtype == source else each, values)
