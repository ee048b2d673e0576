"""Sees a loop's backward passes and updates, once each, however many wrappers they go through."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.calls import RAISED, Calls
from trainbisect_probe.loops.scaling import OwnScale

_RECORDING = "_trainbisect_recording"  # an attribute of a CUDA graph


class UpdateListener:
    def optimizer_made(self) -> None: ...

    def backward_ended(self, loss: Any) -> None:
        """It is None where the pass began at anything but one number."""

    def update_began(self, optimizer: Any, parameter: Any) -> None:
        """`parameter` is the first that it updates."""

    def update_ended(self, scale: Any, skipped: Any) -> None:
        """`scale` is a tensor with the factor of a GradScaler, which may have skipped the update; or None.

        A fused optimizer skips it on the device. `skipped` is then a tensor, and to test it is to wait for the device.
        """

    def loss_scaled(self, factor: Any) -> None:
        """By the loop itself, with no GradScaler. `backward_ended` gets the loss without that tensor."""

    def graph_replayed(self) -> None:
        """The update that begins next is replayed from a CUDA graph."""


@dataclass
class _Recording:
    """What a CUDA graph holds of a training step. Each replay writes its losses to the same tensors."""

    losses: list[Any] = field(default_factory=list)
    updates: list[tuple[Any, Any]] = field(default_factory=list)  # each optimizer, with its first parameter


class Optimizers:
    def __init__(self, calls: Calls, listener: UpdateListener, finds_scale: bool = True) -> None:
        """To find a loss scale that the loop applies itself takes a few operators."""
        self.active = True
        self._calls = calls
        self._listener = listener
        self._classes: set[type] = set()
        self._backward_depth = self._update_depth = 0
        self._loss: Any = None
        self._scale: Any = None
        self._own_scale = OwnScale()
        if not finds_scale:
            self._own_scale.stand_down()
        self._recording = _Recording()
        self._skipped: Any = False
        self._parameter: Any = None  # of the update in progress
        self._version: int | None = None  # of that parameter, at the first backward pass inside the update
        once_imported("torch", self._listen)

    def _listen(self, torch: dict[str, Any]) -> None:
        if not {"autograd", "optim"} <= torch.keys():
            return
        if str(torch.get("__version__")).startswith(("2.0.", "2.1.")):
            once_imported("torch._dynamo", self._outlast_compiler)
        listen = self._calls.listen
        listen(torch["autograd"], "backward", self._backward_began, self._backward_ended)
        # Not torch's global hooks, which are new in 2.0, and which torch.compile would trace.
        for name in ("__init__", "__setstate__"):
            listen(torch["optim"].Optimizer, name, after=self._made)
        for home in ("torch.amp.grad_scaler", "torch.cuda.amp.grad_scaler"):
            if scaler := getattr(sys.modules.get(home), "GradScaler", None):
                listen(scaler, "step", self._scaler_began, self._update_ended)
                listen(scaler, "unscale_", self._note_scale)
                listen(scaler, "scale", after=self._scaled)
        if graph := getattr(torch.get("cuda"), "CUDAGraph", None):
            listen(graph, "capture_begin", self._capture_began)
            listen(graph, "replay", after=self._replayed)

    def _outlast_compiler(self, dynamo: dict[str, Any]) -> None:
        """torch.compile takes our wrappers off. They must be back before a scheduler keeps the bare `step`."""
        context = getattr(dynamo.get("eval_frame"), "_TorchDynamoContext", object)
        self._calls.listen(context, "__init__", after=lambda *_call: self._listen_to_steps())

    def _made(self, args: Any, _named: Any, _result: Any) -> None:
        self._classes.update(each for each in type(args[0]).__mro__ if "step" in vars(each))
        self._listen_to_steps()
        if self.active:
            self._listener.optimizer_made()

    def _listen_to_steps(self) -> None:
        for owner in self._classes:
            self._calls.listen(owner, "step", self._optimizer_began, self._update_ended)

    def _backward_began(self, args: Any, named: Any) -> None:
        self._backward_depth += 1
        if self._backward_depth == 1:
            loss = args[0] if args else named.get("tensors")
            gradient = args[1] if len(args) > 1 else named.get("grad_tensors")
            self._loss = loss if gradient is None and not isinstance(loss, (list, tuple)) else None
            counts = hasattr(self._loss, "grad_fn") and self.active and self._classes and not _is_recorded(self._loss)
            if counts and (factor := self._own_scale.factor_of(self._loss)) is not None:
                self._loss = self._loss.detach() / factor.sum()
                self._listener.loss_scaled(factor)

    def _backward_ended(self, _args: Any, _named: Any, result: Any) -> None:
        self._backward_depth -= 1
        if self._backward_depth == 0:
            loss, self._loss = self._loss, None
            is_repeat = self._parameter is not None and self._has_moved()
            if _is_recorded(loss):
                self._recording.losses.append(loss.detach())
            elif result is not RAISED and self.active and self._classes and not is_repeat:
                self._listener.backward_ended(loss)

    def _capture_began(self, args: Any, _named: Any) -> None:
        self._recording = vars(args[0])[_RECORDING] = _Recording()

    def _replayed(self, args: Any, _named: Any, result: Any) -> None:
        recording = vars(args[0]).get(_RECORDING)
        if recording is None or result is RAISED or not (self.active and self._classes) or self._backward_depth:
            return
        for loss in recording.losses:
            self._listener.backward_ended(loss)
        for optimizer, parameter in recording.updates:
            self._listener.graph_replayed()
            self._listener.update_began(optimizer, parameter)
            self._listener.update_ended(None, skipped=False)

    def _has_moved(self) -> bool:
        """An optimizer such as LBFGS evaluates its closure again after it has moved the weights."""
        if self._version is None:
            self._version = self._parameter._version
        return bool(self._parameter._version != self._version)

    def _note_scale(self, args: Any, _named: Any) -> None:
        self._scale = getattr(args[0], "_scale", None)  # a scaler that is disabled has none

    def _scaled(self, args: Any, _named: Any, _result: Any) -> None:
        if getattr(args[0], "_scale", None) is not None:
            self._own_scale.stand_down()

    def _scaler_began(self, args: Any, named: Any) -> None:
        self._note_scale(args, named)
        self._update_began(args[1] if len(args) > 1 else named["optimizer"])
        self._skipped = self._update_depth == 1

    def _optimizer_began(self, args: Any, _named: Any) -> None:
        self._update_began(args[0])
        overflow = getattr(args[0], "found_inf", None)  # a scaler leaves it there for a fused optimizer
        self._skipped = False if overflow is None else getattr(overflow, "_local_tensor", overflow)

    def _update_began(self, optimizer: Any) -> None:
        self._update_depth += 1
        if self._update_depth == 1 and self.active:
            for group in optimizer.param_groups:
                for parameter in group["params"]:
                    if _is_recorded(parameter):
                        self._recording.updates.append((optimizer, parameter))
                    else:
                        self._parameter = parameter
                        self._listener.update_began(optimizer, parameter)
                    return

    def _update_ended(self, _args: Any, _named: Any, result: Any) -> None:
        self._update_depth -= 1
        if self._update_depth == 0:
            if self._parameter is not None and result is not RAISED:
                self._listener.update_ended(self._scale, self._skipped)
            self._parameter = self._version = self._scale = None


def _is_recorded(tensor: Any) -> bool:
    """Nothing runs while a CUDA graph is recorded, and whatever we added would become part of it."""
    return (
        getattr(tensor, "is_cuda", False) and getattr(sys.modules["torch"].cuda, "is_current_stream_capturing", bool)()
    )
