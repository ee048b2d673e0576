"""Which tensors are on the pretended GPU, and which have values. Both go by the storage, so views follow."""

from __future__ import annotations

import mmap
import sys
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

# Addresses that take no memory until they are written to. Linux then does not count them against its limit either.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
_REGION_BYTES = 2**36
_ALIGNMENT = 512


class Stored:
    __slots__ = ("constant", "has_values", "on_gpu", "reference", "size")

    def __init__(self, reference: Any = None) -> None:
        self.reference = reference  # it keeps another storage from getting the same address
        self.on_gpu, self.has_values = False, True
        self.constant: float | None = None  # what each element is assumed to be, where there are too many to keep
        self.size: int | None = None  # in bytes, for a storage that takes no memory


_ORDINARY = Stored()
_stored: dict[int, Stored] = {}
_sweep_at = 0
_region: Any = b""
_used = 0


def state_of(tensor: Any) -> Stored:
    """Only to be read. It is that of the tensor inside a wrapper, such as a DTensor."""
    if hasattr(tensor, "__tensor_flatten__"):
        return state_of(getattr(tensor, tensor.__tensor_flatten__()[0][0]))
    try:
        return _stored.get(tensor.untyped_storage()._cdata, _ORDINARY)
    except RuntimeError:  # it is sparse, or inside vmap
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        return state_of(torch._C._functorch.get_unwrapped(tensor)) if is_wrapped else _ORDINARY


def own_state(tensor: Any) -> Stored:
    """To be changed."""
    global _sweep_at
    if len(_stored) > _sweep_at:
        for address in list(filter(torch.UntypedStorage._expired, list(_stored))):
            _stored.pop(address, None)
        _sweep_at = 2 * len(_stored) + 1000
    storage = tensor.untyped_storage()
    return _stored.get(storage._cdata) or _stored.setdefault(storage._cdata, Stored(StorageWeakRef(storage)))


def lose_values(tensor: Any) -> None:
    state = own_state(tensor)
    state.has_values, state.constant = False, None


def blank(shape: Any, strides: Any, dtype: Any) -> Any:
    """A tensor with no values, which takes no memory. Call it inside an operator, where torch does not watch."""
    global _region, _used
    elements = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides)) if all(shape) else 0
    if not elements:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    size = elements * dtype.itemsize
    if _used + size > len(_region):
        _region, _used = mmap.mmap(-1, max(size, _REGION_BYTES), mmap.MAP_PRIVATE | _NO_RESERVE), 0
    tensor = torch.frombuffer(_region, dtype=dtype, count=elements, offset=_used).as_strided(shape, strides)
    _used += -(-size // _ALIGNMENT) * _ALIGNMENT
    state = own_state(tensor)
    state.has_values, state.size = False, size
    return tensor


def let_blanks_be_resized() -> None:
    """FSDP frees a weight by resizing its storage to nothing, and later gives it its size back."""
    storages = torch.UntypedStorage
    resize, nbytes = storages.resize_, storages.nbytes

    def resized(storage: Any, size: int) -> Any:
        state = _stored.get(storage._cdata, _ORDINARY)
        if state.size is None:
            return resize(storage, size)
        state.size = size
        return storage

    def size_of(storage: Any) -> Any:
        size = _stored.get(storage._cdata, _ORDINARY).size
        return nbytes(storage) if size is None else size

    storages.resize_, storages.nbytes, storages.size = resized, size_of, size_of
