"""Counts that repeat exactly on any machine, and stand for what a step costs on a GPU."""

from __future__ import annotations

import contextlib
import gc
import importlib
import sys
from typing import Any, Iterator

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten
from transformers import TrainerCallback

from . import compat
from .protocol import Request

OF_A_STEP = ("operators", "flop_count", "host_reads", "peak_allocated_bytes")
GRAPH_BREAKS = "graph_breaks"
NAMES = (*OF_A_STEP, GRAPH_BREAKS)
STEPS = 3  # the second is counted: the first makes the optimizer's state, and the last ends the training

# On a GPU, the host waits for each of these: it needs a value, or a shape that depends on the values.
_READS = {"_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select", "bincount", "repeat_interleave"}
_READS |= {"_unique", "_unique2", "unique_dim", "unique_consecutive"}
_READING_METHODS = ("tolist", "numpy", "cpu")  # which call no operator on a CPU


def of_a_step(request: Request, trainer: Any) -> dict[str, float]:
    counter = _Counter()
    with contextlib.ExitStack() as counting:

        class SecondStep(TrainerCallback):  # type: ignore[misc]
            def on_step_end(self, _args: Any, state: Any, *_others: Any, **_named: Any) -> None:
                counting.close()
                if state.global_step == 1:
                    counting.enter_context(counter.counting())

        trainer.add_callback(SecondStep())
        compat.train(request, trainer)
    return dict(zip(OF_A_STEP, (counter.operators, counter.flops, counter.reads, counter.peak)))


def graph_breaks(trainer: Any) -> int:
    """In the model's forward pass. No kernel is generated, so this needs no compiler."""
    batch = trainer._prepare_inputs(next(iter(trainer.get_train_dataloader())))
    torch.compile(trainer.model.train(), backend="eager")(**batch)
    return int(sum(importlib.import_module("torch._dynamo.utils").counters["graph_break"].values()))


class _Counter(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.operators = self.flops = self.reads = self.peak = 0
        self._alive: dict[int, tuple[Any, int]] = {}  # the storages that this step has allocated, with their sizes

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        gc.disable()  # or the peak would depend on when a cycle happens to be collected
        for name in _READING_METHODS:
            setattr(torch.Tensor, name, self._counted(getattr(torch.Tensor, name)))
        try:
            with self:
                yield
        finally:
            gc.enable()
            for name in _READING_METHODS:
                delattr(torch.Tensor, name)

    def _counted(self, method: Any) -> Any:
        def read(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            self.reads += 1
            return method(tensor, *args, **kwargs)

        return read

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        self.operators += func.namespace == "aten" and name != "detach"  # this mode itself adds detaches
        self.flops += _flops(name, args)
        self.reads += _is_read(name, args, kwargs or {})
        given = {each.cdata for each, _ in _storages((args, kwargs))}
        if made := {each.cdata: (each, size) for each, size in _storages(result) if each.cdata not in given}:
            self._alive = {key: held for key, held in self._alive.items() if not held[0].expired()}
            self._alive.update(made)
            self.peak = max(self.peak, sum(size for _, size in self._alive.values()))
        return result


def _is_read(name: str, args: Any, kwargs: Any) -> bool:
    # A mask hides how many elements it selects. To fill them all with one number, that is not needed.
    if name == "index" or (name.lstrip("_").startswith("index_put") and args[2].numel() > 1):
        return any(getattr(each, "dtype", None) is torch.bool for each in args[1])
    return name in _READS and kwargs.get("output_size") is None and not _is_in_optimizer()


def _flops(name: str, args: Any) -> int:
    """Of matrix products, attention's included. torch's own table differs from version to version, and by device."""
    if name.rstrip("_") in ("mm", "bmm", "mv", "dot", "addmm", "baddbmm", "addmv"):
        left, right = args[1:3] if "add" in name else args[:2]
        return int(2 * left.numel() * (right.shape[-1] if right.dim() > 1 else 1))
    if name.startswith("_scaled_dot_product"):
        is_backward = name.endswith("backward")
        query, key = args[1:3] if is_backward else args[:2]
        return int((10 if is_backward else 4) * query.numel() * key.shape[-2])
    return 0


def _storages(values: Any) -> Iterator[tuple[Any, int]]:
    """Without scalars, whose few bytes would make a step in the peak of nearly every release."""
    for each in tree_flatten(values)[0]:
        if isinstance(each, torch.Tensor) and each.layout is torch.strided and each.dim():
            yield StorageWeakRef(each.untyped_storage()), each.untyped_storage().nbytes()


def _is_in_optimizer() -> bool:
    """torch's optimizers read their step counts, which stay on the host even in training on a GPU."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "_get_value":
        frame = frame.f_back
    return frame is not None and frame.f_globals["__name__"].startswith("torch.optim")
