"""Decides which forward and backward passes are watched, and ends the run when they have been."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from trainbisect_probe.behaviour.counters import Counters
from trainbisect_probe.behaviour.precision import Autocasts, watch_loss_gradient
from trainbisect_probe.behaviour.record import CallRecord
from trainbisect_probe.behaviour.same_start import named_inputs, save_or_restore, seed
from trainbisect_probe.behaviour.tensors import complaint, tensors_in
from trainbisect_probe.behaviour.update import FirstUpdates
from trainbisect_probe.ending import at_end, end_all_ranks
from trainbisect_probe.loops.calls import Calls
from trainbisect_probe.loops.optimizers import Optimizers
from trainbisect_probe.ranks import is_first_rank

# Enough for a model in three precisions, or for one that a script calls in parts.
_MOST_CALLS = 8
_MOST_REPEATS = 2  # of one model in one mode, as when it embeds the two halves of a pair
# An evaluation before training is skipped, and so are the further batches of the first update, up to this many.
_MOST_PASSED_OVER = 64


class PassWatcher:
    def __init__(self, folder: str, run: str, leads: bool, report: Callable[..., None]) -> None:
        self._folder = folder
        self._run = run
        self._leads = leads
        self._report = report
        self._counters = Counters()
        self._autocasts = Autocasts()
        self._updates = FirstUpdates()
        self._calls: list[CallRecord] = []
        self._current: CallRecord | None = None
        self._busy = False
        self._modes: Counter[tuple[object, ...]] = Counter()
        self._setups: list[tuple[object, ...]] = []  # of each call
        self._trained: set[int] = set()  # the calls whose backward pass has been seen
        self._passed_over = 0
        self._owner: tuple[int, int] | None = None  # the process and thread that are watched

    def install(self) -> None:
        seed()
        self._autocasts.install()
        Optimizers(Calls(lambda _error: None), self._updates)  # after a fault, no update is reported
        call = torch.nn.Module.__call__

        @functools.wraps(call)
        def watched_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self._call(module, call, args, kwargs)

        torch.nn.Module.__call__ = watched_call
        for name in ("backward", "grad"):
            setattr(torch.autograd, name, self._watching_backward(getattr(torch.autograd, name)))

    def _call(self, module: Any, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._owner not in (None, _here()) or _is_export(args, kwargs):
            return call(module, *args, **kwargs)
        if self._current is not None:
            self._current.autocasts[self._autocasts.current] += 1
            return self._current.run(module, call, args, kwargs)
        if self._busy or next(module.parameters(), None) is None or not self._claim():
            return call(module, *args, **kwargs)
        self._busy = True
        try:
            record = self._begin(module, args, kwargs)
            if record is None:
                return call(module, *args, **kwargs)
            # ORTModule runs its model in PyTorch only to export it: those are not ONNX Runtime's activations.
            if type(module).__module__.startswith("onnxruntime"):
                return record.run(module, call, args, kwargs)
            self._current = record
            record.autocasts[self._autocasts.current] += 1
            with self._counters.counting():
                return record.run(module, call, args, kwargs)
        finally:
            self._busy, self._current = False, None

    def _claim(self) -> bool:
        """Of several processes, the first rank's is watched."""
        if self._owner is None:
            self._owner = (0, 0)
            if is_first_rank():
                with contextlib.suppress(FileExistsError):
                    os.mkdir(os.path.join(self._folder, self._run))
                    self._owner = _here()
                    at_end(self._tell)
        return self._owner == _here()

    def _begin(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> CallRecord | None:
        # Each record holds a reference to its model, so no later model can get the same id.
        setup = (id(model), next(model.parameters()).dtype, self._autocasts.current)
        mode = (*setup, model.training, torch.is_grad_enabled())
        full = len(self._calls) >= _MOST_CALLS
        next_step = any(self._setups[index] == setup for index in self._trained)
        is_enough = (next_step or (full and self._trained)) and not self._updates.is_awaited
        if is_enough or self._passed_over >= _MOST_PASSED_OVER:
            self._report("ended")
            end_all_ranks()
        if full or next_step or self._modes[mode] >= _MOST_REPEATS:
            self._passed_over += 1
            return None
        record = CallRecord(model, self._counters)
        inputs = named_inputs(model, args, kwargs)
        record.fields["bad_inputs"] = list(filter(None, (complaint(*each) for each in inputs.items())))
        stem = os.path.join(self._folder, str(len(self._calls)))
        record.fields["inputs"] = save_or_restore(inputs, f"{stem}.inputs", self._leads)
        if setup not in self._setups:
            weights = dict(tensors_in(dict(model.named_parameters())))
            with contextlib.suppress(RuntimeError, ValueError):  # a lazy module has none yet
                record.fields["weights"] = save_or_restore(weights, f"{stem}.weights", self._leads)
        seed()  # for dropout
        self._modes[mode] += 1
        self._setups.append(setup)
        self._calls.append(record)
        return record

    def _watching_backward(self, backward: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(backward)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self._busy or self._owner != _here() or len(self._trained) == len(self._calls):
                return backward(*args, **kwargs)
            gradients: list[Any] = []
            for _, root in list(tensors_in((args, kwargs)))[:1]:
                watch_loss_gradient(root, gradients.append)
            self._busy = True  # gradient checkpointing runs modules again
            try:
                with self._counters.counting():
                    return backward(*args, **kwargs)
            finally:
                self._busy = False
                self._after_backward(gradients[0] if gradients else None)

        return watched

    def _after_backward(self, loss_gradient: Any) -> None:
        for index, record in enumerate(self._calls):
            if record.has_gradients and index not in self._trained:
                self._trained.add(index)
                record.loss_gradient = loss_gradient
                record.note_weight_gradients()

    def _tell(self) -> None:
        if self._owner is None or self._owner[0] != os.getpid():
            return
        if any(next(record.model.parameters()).device.type == "xla" for record in self._calls):
            sys.modules["torch_xla.core.xla_model"].mark_step()  # one graph for all that was kept
        calls = [record.as_json() for record in self._calls]
        names = {id(each): name for record in self._calls for name, each in record.model.named_parameters()}
        counts = {"operators": self._counters.operators, "xla": self._counters.xla}
        self._report("behaviour", calls=calls, updates=self._updates.as_json(names), **counts)


def _here() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


def _is_export(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether this pass only records a graph: for TorchScript, ONNX, torch.export or torch.fx."""
    if torch._C._get_tracing_state() is not None:
        return True
    if any(
        type(each).__name__.endswith(("Proxy", "FakeTensor", "FunctionalTensor")) for each in (*args, *kwargs.values())
    ):
        return True
    exporting = getattr(sys.modules.get("torch.onnx"), "is_in_onnx_export", None)
    return bool(exporting and exporting())
