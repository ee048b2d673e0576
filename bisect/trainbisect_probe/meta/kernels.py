"""The functions that torch computes in another way on a GPU: attention, dropout and one-hot encoding."""

from __future__ import annotations

from typing import Any

import torch

from trainbisect_probe.counts.device import composite
from trainbisect_probe.counts.operators import OWN_NAMESPACE, rules_out_flash
from trainbisect_probe.meta.assumptions import assume
from trainbisect_probe.meta.gpus import GpuModel

aten = torch.ops.aten
_FUSED = "_scaled_dot_product_fused_attention"
_WIDEST_CUDNN_HEAD = 256
_FIRST_TORCH_WITH_CUDNN = "2.9"  # as its first choice, on Hopper and later

# torch's own fused operators change their arguments from version to version, and some ask the driver for their shapes.
_own = torch.library.Library(OWN_NAMESPACE, "DEF")
_own.define(f"{_FUSED}(Tensor query, Tensor key, Tensor value, Tensor? mask) -> (Tensor, Tensor)")
_own.define(
    f"{_FUSED}_backward(Tensor gradient, Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor output,"
    " Tensor sums) -> (Tensor, Tensor, Tensor)"
)


def _forward_shapes(query: Any, key: Any, value: Any, mask: Any = None) -> Any:
    batch, heads, length, _ = query.shape
    output = query.new_empty(batch, length, heads, value.shape[-1]).transpose(1, 2)
    return output, query.new_empty(batch, heads, length, dtype=torch.float32)


_own.impl(_FUSED, _forward_shapes, "Meta")
_own.impl(f"{_FUSED}_backward", lambda _gradient, *inputs: tuple(map(torch.empty_like, inputs[:3])), "Meta")


class _FusedAttention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *inputs: Any) -> Any:
        output, sums = getattr(torch.ops.trainbisect, _FUSED)(*inputs)
        context.save_for_backward(*inputs, output, sums)
        return output

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return (*getattr(torch.ops.trainbisect, f"{_FUSED}_backward")(gradient, *context.saved_tensors), None)


def attention(gpu: GpuModel, query: Any, key: Any, value: Any, mask: Any, *further: Any, **named: Any) -> Any:
    dropout, is_causal = further[0] if further else 0.0, any(further[1:])
    if mask is not None and mask.dtype is torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(mask.logical_not(), float("-inf"))
    if _is_fused(gpu, query, key, value, mask, is_causal):
        assume("attention is one fused kernel wherever its arguments allow that")
        return _FusedAttention.apply(query, key, value, mask)
    return aten._scaled_dot_product_attention_math(query, key, value, mask, dropout, is_causal, **named)[0]


def _is_fused(gpu: GpuModel, query: Any, key: Any, value: Any, mask: Any, is_causal: bool) -> bool:
    """Whether the flash kernel, cuDNN's or the memory-efficient one takes these arguments."""
    backends, generation = torch.backends.cuda, gpu.capability[0]
    if query.dim() != 4 or query.dtype is torch.float64:
        return False
    if query.dtype is not torch.float32 and generation >= 8:
        if backends.flash_sdp_enabled() and not rules_out_flash(query, key, value, mask, is_causal):
            return True
        has_cudnn = generation >= 9 and torch.__version__ >= _FIRST_TORCH_WITH_CUDNN and backends.cudnn_sdp_enabled()
        if has_cudnn and query.shape[-1] <= _WIDEST_CUDNN_HEAD:
            return True
    has_dtype = query.dtype is not torch.bfloat16 or generation >= 8
    return bool(backends.mem_efficient_sdp_enabled() and has_dtype and query.shape[1] == key.shape[1])


def pretend_kernels(library: Any) -> None:
    library.impl("dropout", _dropout, "AutogradCPU")
    library.impl("one_hot", _one_hot, "AutogradCPU")


def _dropout(tensor: Any, share: float, is_training: bool) -> Any:
    """A GPU keeps one byte for each element, where the CPU keeps a tensor like the input."""
    if tensor.is_cuda and is_training and 0 < share < 1 and tensor.numel():
        return aten.native_dropout(tensor, share, True)[0]
    return composite(aten.dropout.default, tensor, share, is_training)


def _one_hot(classes: Any, count: int = -1) -> Any:
    """The CPU first reads the least and the greatest class."""
    if classes.is_cuda and count > 0:
        return classes.new_zeros(*classes.shape, count).scatter_(-1, classes.unsqueeze(-1), 1)
    return composite(aten.one_hot.default, classes, count)
