"""What is kept of a tensor: enough to tell, in another process, how far it is from its counterpart."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch

# Every element is added to one of these buckets with a random sign. The distance between two such sketches is the
# distance between the tensors to within about an eighth, wherever in them the difference lies.
_BUCKETS = 32
_SIGNS = 2**18  # after this many elements the signs repeat
# Elements reduced at a time, so that a vocabulary's logits need no second copy: what suits a CPU's cache, and a GPU.
_CHUNK_ON_CPU, _CHUNK_ELSEWHERE = 2**20, 2**24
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


def local_part(tensor: Any) -> Any:
    """Without its graph. Computing on a whole DTensor takes the other ranks, which are not watched."""
    return getattr(tensor, "_local_tensor", tensor).detach()


def first_float(value: Any) -> Any:
    """By convention the hidden states, or the loss. Masks, which may rightly be infinite, come later."""
    tensor = next((tensor for _, tensor in tensors_in(value)), None)
    return tensor if tensor is not None and tensor.is_floating_point() else None


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def summary(tensor: Any) -> dict[str, Any]:
    """It is reduced on its own device. On XLA that would add graphs, which are being counted."""
    flat = local_part(tensor)
    flat = (flat.cpu() if flat.device.type == "xla" else flat).reshape(-1)
    chunks = flat.split(_CHUNK_ON_CPU if flat.device.type == "cpu" else _CHUNK_ELSEWHERE)
    sketch, not_finite = sum(_sketch(chunk).cpu().double() for chunk in chunks), 0
    if not bool(torch.isfinite(sketch).all()):  # or else float32 could not hold the sums
        not_finite = sum(int((~torch.isfinite(chunk)).sum()) for chunk in chunks)
        sketch = sum(_sketch(_finite_part(chunk)).cpu() for chunk in chunks)
    return {
        "dtype": dtype_name(tensor.dtype),
        "shape": list(tensor.shape),
        "not_finite": not_finite / max(1, flat.numel()),
        "sketch": torch.as_tensor(sketch).tolist(),
    }


def _sketch(chunk: Any) -> Any:
    signs, whole = _signs(chunk.device), chunk.numel() // _SIGNS * _SIGNS
    rest = chunk[whole:] * signs[: chunk.numel() - whole]
    sketch = torch.nn.functional.pad(rest, (0, -rest.numel() % _BUCKETS)).view(-1, _BUCKETS).sum(0)
    return sketch + (chunk[:whole].view(-1, _SIGNS) * signs).view(-1, _BUCKETS).sum(0) if whole else sketch


def _finite_part(chunk: Any) -> Any:
    wide = (chunk.cpu() if chunk.device.type == "mps" else chunk).double()  # Apple's GPUs have no float64
    return wide.masked_fill(~torch.isfinite(wide), 0)


def complaint(name: str, tensor: Any) -> str | None:
    """What is wrong with a model's input, if anything."""
    is_mask = "mask" in name.lower() and "head_mask" not in name  # a head mask is a weight for each head
    if tensor.is_complex() or not (is_mask or tensor.is_floating_point()) or tensor.numel() == 0:
        return None
    values = local_part(tensor).cpu() if tensor.device.type == "xla" or is_mask else local_part(tensor)
    if not is_mask:
        return f"{name} holds NaN" if bool(torch.isnan(values).any()) else None
    values = values.double()
    if bool(((values == 0) | (values <= _ADDITIVE)).all()):
        return None
    odd = values[(values != 0) & (values != 1)]
    if odd.numel() == 0:
        return None
    example = float(odd[odd.abs().argmax()])
    return f"{name} is a mask that is not all 0 or 1: it holds {example:g} ({odd.numel()} of {values.numel()} entries)"


@functools.lru_cache(maxsize=None)
def _signs(device: Any) -> Any:
    generator = torch.Generator().manual_seed(0)
    return (torch.randint(2, (_SIGNS,), generator=generator, device="cpu").float() * 2 - 1).to(device)
