"""A forward and a backward pass in fp32, then the same in the precision asked for, and how far they are apart."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable

import torch

from . import devices, small_models
from .protocol import Answer, Request, Unavailable, summary


@dataclass(frozen=True)
class Passes:
    """Both are flat, in float64 on the CPU."""

    outputs: Any
    gradients: Any


def compare(request: Request, build: Callable[[Request], Any]) -> Answer:
    dtype = small_models.DTYPES[request.precision]
    _require_kernels(request, dtype)
    # A GPU would otherwise run the reference's matmuls with fp16's ten bits.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    reference = _passes(build(request), small_models.inputs(request))
    # Cast whole, not under autocast, which would mend the mixed dtypes and overflows that are looked for.
    tested = _passes(build(request).to(dtype), small_models.inputs(request, dtype))
    return Answer(metrics=metrics(reference, tested), facts=devices.facts(request.device))


def metrics(reference: Passes, tested: Passes) -> dict[str, float]:
    """Each is that of the outputs or of the gradients, whichever is worse."""
    pairs = [(reference.outputs, tested.outputs), (reference.gradients, tested.gradients)]
    return {
        "nonfinite_share": max(float((~torch.isfinite(values)).double().mean()) for _, values in pairs),
        "max_error": max(_error(*pair) for pair in pairs),
    }


def _error(reference: Any, tested: Any) -> float:
    # As a share of the largest value: element by element, a gradient that should be zero would drown the rest.
    difference = float((tested - reference).abs().max())
    if not math.isfinite(difference):
        return math.inf
    return difference / (float(reference.abs().max()) or 1.0)


def _passes(model: Any, inputs: dict[str, Any]) -> Passes:
    hidden = model(**inputs)[0]
    if "attention_mask" in inputs:
        # What a model leaves at padded positions is arbitrary, and has changed between versions.
        hidden = hidden[inputs["attention_mask"].bool()]
    # Not a plain sum, whose gradient through a final layer norm is nearly zero.
    direction = small_models.seeded("direction", tuple(hidden.shape)).to(hidden.device)
    (hidden.float() * direction).sum(-1).mean().backward()
    gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in model.parameters()]
    return Passes(_flat(hidden), torch.cat([_flat(gradient) for gradient in gradients]))


def _flat(tensor: Any) -> Any:
    return tensor.detach().cpu().double().flatten()


def _require_kernels(request: Request, dtype: Any) -> None:
    """What torch itself cannot do is no crash of the revision's."""
    ones = torch.ones(2, 2, dtype=dtype, device=request.device.value)
    try:
        torch.nn.functional.gelu(torch.layer_norm((ones @ ones).softmax(-1), (2,))).tanh().rsqrt()
    except RuntimeError as error:
        raise Unavailable(
            f"torch {torch.__version__} lacks {request.precision.value} on {request.device.value} ({summary(error)})",
            next_step="use torch 2.4 or later, or another --precision",
        ) from error
