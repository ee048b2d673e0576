"""Where the operators that are counted run. `meta/device.py` has the other kind."""

from __future__ import annotations

from typing import Any

import torch

from trainbisect_probe.counts.operators import OperatorKind


class RealDevice:
    def run(self, function: Any, operator: OperatorKind, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
        """`inputs` are the tensors among the arguments."""
        return function(*args, **kwargs)

    def is_on_gpu(self, tensor: Any) -> bool:
        return not (tensor.is_cpu or tensor.is_meta)

    def attention(self, *args: Any, **kwargs: Any) -> Any:
        return composite(torch.ops.aten.scaled_dot_product_attention.default, *args, **kwargs)


def composite(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Call torch's own definition of an operator in terms of others."""
    return function._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
