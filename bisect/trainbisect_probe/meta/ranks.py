"""Lets the first rank stand for all of them, through torch's fake process group."""

from __future__ import annotations

import importlib
import inspect
import os
from typing import Any, Callable

import torch

from trainbisect_probe.counts.operators import OperatorKind, tensors_in
from trainbisect_probe.meta.assumptions import assume
from trainbisect_probe.meta.storages import lose_values, state_of
from trainbisect_probe.wrapping import wrap_function


def pretend_ranks() -> None:
    if torch.distributed.is_available():
        defined = vars(torch.distributed.distributed_c10d)
        wrap_function(defined, "init_process_group", _join_fake_group)
        wrap_function(defined, "new_group", _new_fake_group)
        wrap_function(defined, "all_reduce", _reduced)
        torch.distributed.is_nccl_available = lambda: True


def _join_fake_group(join: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(join).bind(*args, **kwargs).arguments
    if given.get("rank", 0) > 0:  # as torch.multiprocessing.spawn starts them
        os._exit(0)
    size = given["world_size"] if given.get("world_size", -1) > 0 else int(os.environ.get("WORLD_SIZE", "1"))
    if size > 1:
        assume(f"the first of {size} ranks is counted, and the others have the same data")
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    return join("fake", store=store, rank=0, world_size=size)


def _new_fake_group(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return make(args[0] if args else kwargs.get("ranks"))


def _reduced(reduce: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Every rank adds the same values."""
    given, ranks = inspect.signature(reduce).bind(tensor, *args, **kwargs).arguments, torch.distributed
    if state_of(tensor).has_values and given.get("op", ranks.ReduceOp.SUM) == ranks.ReduceOp.SUM:
        with torch._C._DisableTorchDispatch():  # so that it is not counted
            tensor.data.mul_(ranks.get_world_size(given.get("group")) if tensor.dtype is not torch.bool else True)
    return reduce(tensor, *args, **kwargs)


def exchange(function: Any, operator: OperatorKind, args: Any, kwargs: Any) -> Any:
    """For the operators of a process group, which write to their first argument and return a handle to wait on."""
    targets = tensors_in(args[:1])
    sources = tensors_in(args[1:2])
    has_values = all(state_of(each).has_values for each in (sources + targets))
    if has_values and "gather" in operator.name and len(sources) == 1:
        for target in targets:
            target.view(-1, sources[0].numel()).copy_(sources[0].reshape(1, -1))
    elif sources or not has_values:
        for target in targets:
            lose_values(target)
    # Newer fake groups copy their inputs, which would take real memory.
    result = function(*_emptied(args), **kwargs)
    if operator.name == "allreduce_":  # DistributedDataParallel takes its gradients from the handle
        (future := torch.futures.Future()).set_result(targets)
        return args[0], torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return (args[0], *result[1:]) if isinstance(result, tuple) else result


def _emptied(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.new_empty(0)
    return [_emptied(each) for each in value] if isinstance(value, (list, tuple)) else value
