"""The `attention-overflow` benchmark: half precision against fp32, with attention scores near fp16's limit."""

from __future__ import annotations

from typing import Any

from . import parity, small_models
from .architectures import WIDTH
from .protocol import Answer, Request, Unavailable

# In heads of 16, a query times a key is then 160,000, beyond fp16's 65,504. Scaled first, it is 40,000 at most.
_BIAS = 100.0
_PROJECTIONS = ("query", "key", "query_proj", "key_proj", "q_proj", "k_proj", "c_attn")
# The last of those gives queries, keys and values side by side.
_QUERIES_AND_KEYS = 2 * WIDTH


def run(request: Request) -> Answer:
    return parity.compare(request, _with_large_scores)


def _with_large_scores(request: Request) -> Any:
    model = small_models.build(request)
    projections = [module for name, module in model.named_modules() if name.rpartition(".")[2] in _PROJECTIONS]
    if not projections:
        raise Unavailable(
            f"this revision's {type(model).__name__} has no module named {' or '.join(_PROJECTIONS)}",
            next_step="name another model with --model",
        )
    for projection in projections:
        # A hook, since some models' projections have no bias to set.
        projection.register_forward_hook(_biased)
    return model


def _biased(_module: Any, _inputs: Any, output: Any) -> Any:
    offsets = output.new_zeros(output.shape[-1])
    offsets[:_QUERIES_AND_KEYS] = _BIAS
    return output + offsets
