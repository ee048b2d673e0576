"""What is kept of a tensor: enough to tell, in another process, how far it is from its counterpart."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch

# Every element is added to one of these buckets with a random sign. The distance between two such sketches is the
# distance between the tensors to within about an eighth, wherever in them the difference lies.
_BUCKETS = 32
_CHUNK = 2**18  # elements converted at a time, so that a vocabulary's logits need no second copy
# A mask that is added to the scores holds 0 and values at least this far below it.
_ADDITIVE = -1e3


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        if value.device.type != "meta" and value.layout == torch.strided and not value.is_quantized:
            yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from tensors_in(item, f"{name}[{index}]")


def first_float(value: Any) -> Any:
    """By convention the hidden states, or the loss. Masks, which may rightly be infinite, come later."""
    tensor = next((tensor for _, tensor in tensors_in(value)), None)
    return tensor if tensor is not None and tensor.is_floating_point() else None


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def summary(tensor: Any) -> dict[str, Any]:
    flat = tensor.detach()
    flat = (flat.cpu() if flat.device.type == "xla" else flat).reshape(-1)
    sketch = torch.zeros(_BUCKETS, dtype=torch.float64, device="cpu")
    not_finite = 0
    for start in range(0, flat.numel(), _CHUNK):
        chunk = flat[start : start + _CHUNK].cpu().double()
        finite = torch.isfinite(chunk)
        not_finite += chunk.numel() - int(finite.sum())
        signed = chunk.masked_fill(~finite, 0) * _signs()[: chunk.numel()]
        sketch += torch.nn.functional.pad(signed, (0, -chunk.numel() % _BUCKETS)).view(-1, _BUCKETS).sum(0)
    return {
        "dtype": dtype_name(tensor.dtype),
        "shape": list(tensor.shape),
        "not_finite": not_finite / max(1, flat.numel()),
        "sketch": sketch.tolist(),
    }


def complaint(name: str, tensor: Any) -> str | None:
    """What is wrong with a model's input, if anything."""
    is_mask = "mask" in name.lower() and "head_mask" not in name  # a head mask is a weight for each head
    if tensor.is_complex() or not (is_mask or tensor.is_floating_point()) or tensor.numel() == 0:
        return None
    values = tensor.detach().cpu().double()
    if not is_mask:
        return f"{name} holds NaN" if bool(torch.isnan(values).any()) else None
    if bool(((values == 0) | (values <= _ADDITIVE)).all()):
        return None
    odd = values[(values != 0) & (values != 1)]
    if odd.numel() == 0:
        return None
    example = float(odd[odd.abs().argmax()])
    return f"{name} is a mask that is not all 0 or 1: it holds {example:g} ({odd.numel()} of {values.numel()} entries)"


@functools.lru_cache(maxsize=None)
def _signs() -> Any:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(2, (_CHUNK,), generator=generator, device="cpu").double() * 2 - 1
