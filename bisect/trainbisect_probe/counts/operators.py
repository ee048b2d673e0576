"""What one call of an operator costs, going by its name and its arguments."""

from __future__ import annotations

import functools
import sys
from typing import Any, NamedTuple

import torch

OWN_NAMESPACE = "trainbisect"
_OF_RANKS = ("c10d", "_c10d_functional", "c10d_functional")
# These share their input's memory too, though their schemas do not say so.
_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "_reshape_alias")
_PRODUCTS = ("mm", "bmm", "mv", "dot", "addmm", "baddbmm", "addbmm", "addmv", "_grouped_mm", "_scaled_mm", "_int_mm")
_RECURRENT = ("mkldnn_rnn_layer", "_cudnn_rnn")
# On a GPU the host waits for each of these: it needs a value, or a shape that depends on the values.
_READS = {"_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select", "bincount", "repeat_interleave"}
_READS |= {"_unique", "_unique2", "unique_dim", "unique_consecutive"}
_WIDEST_FLASH_HEAD = 256


class OperatorKind(NamedTuple):
    name: str  # without its overload
    is_launched: bool  # it runs a kernel or makes a view
    is_view: bool
    is_composite: bool  # it only calls other operators. Such a one is seen whole only under inference_mode
    is_collective: bool
    takes_only_shapes: bool
    has_arithmetic: bool
    written: tuple[tuple[int, str], ...]  # the places and names of the arguments that it writes to


@functools.lru_cache(maxsize=None)
def operator_of(function: Any) -> OperatorKind:
    name, schema = function.overloadpacket.__name__, function._schema
    aliases = [(at, each.name, each.alias_info) for at, each in enumerate(schema.arguments) if each.alias_info]
    written = tuple((at, argument) for at, argument, alias in aliases if alias.is_write)
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, function.name())
    is_aten = function.namespace == "aten"
    return OperatorKind(
        name,
        # Watching operators makes torch add detaches.
        is_launched=(is_aten or function.namespace == OWN_NAMESPACE) and name != "detach",
        is_view=name in _VIEWS or (bool(aliases) and not written) or torch.Tag.inplace_view in function.tags,
        is_composite=is_aten and has_kernel("CompositeImplicitAutograd") and not has_kernel("CPU"),
        is_collective=function.namespace in _OF_RANKS and not name.startswith(("wait", "_wrap", "check")),
        takes_only_shapes=name.endswith("_like") or name.startswith("new_"),
        has_arithmetic=name.rstrip("_") in _PRODUCTS
        or name.startswith(("_scaled_dot_product", "convolution", *_RECURRENT)),
        written=written,
    )


def tensors_in(values: Any) -> list[Any]:
    found = []
    for each in values:
        if isinstance(each, torch.Tensor):
            found.append(each)
        elif isinstance(each, (list, tuple)):
            found += tensors_in(each)
    return found


def flops(name: str, args: Any, result: Any) -> int:
    """Of matrix products, attention, convolutions and recurrent layers. torch's own table differs by version."""
    if name.startswith("_scaled_dot_product"):
        is_backward = name.endswith("backward")
        query, key = args[1:3] if is_backward else args[:2]
        return int((10 if is_backward else 4) * query.numel() * key.shape[-2])
    if name.startswith(_RECURRENT):
        weights = sum(each.numel() for each in tensors_in(args[1:3]) if each.dim() == 2)
        return 0 if "flatten" in name else int((4 if "backward" in name else 2) * args[0].shape[:-1].numel() * weights)
    if name == "convolution":
        return int(2 * (args[0] if args[6] else result).numel() * args[1].shape[1:].numel())
    if name == "convolution_backward":
        return int(2 * (args[1] if args[7] else args[0]).numel() * args[2].shape[1:].numel() * sum(args[10][:2]))
    left, right = args[1:3] if "add" in name else args[:2]
    return int(2 * left.numel() * (right.shape[-1] if right.dim() > 1 else 1))


def tensors_read(name: str, args: Any, kwargs: Any) -> list[Any]:
    """Those whose values the host needs before it can go on."""
    # A mask hides how many elements it selects. To fill them all with one number, that is not needed.
    if name == "index" or (name.lstrip("_").startswith("index_put") and args[2].numel() > 1):
        return [each for each in args[1] if each is not None and each.dtype is torch.bool]
    return tensors_in(args) if name in _READS and kwargs.get("output_size") is None else []


def is_optimizers_own_read() -> bool:
    """torch's optimizers read their step counts, which stay on the host even in training on a GPU."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "_get_value":
        frame = frame.f_back
    return frame is not None and frame.f_globals["__name__"].startswith("torch.optim")


def rules_out_flash(query: Any, key: Any, value: Any, mask: Any, is_causal: bool) -> bool:
    """The dtype is left out, since in fp32 it would hide all the rest."""
    has_odd_heads = query.shape[-1] > _WIDEST_FLASH_HEAD or query.shape[-1] != value.shape[-1]
    return bool(mask is not None or has_odd_heads or (is_causal and query.shape[-2] != key.shape[-2]))
