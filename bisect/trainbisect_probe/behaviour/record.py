"""The record of one call of a model: what went into and came out of each module, and the gradients that came back."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from trainbisect_probe.behaviour.counters import Counters
from trainbisect_probe.behaviour.tensors import first_float, summary

# A large language model makes a few thousand. Beyond this it is a loop over time steps.
_MOST_EVENTS = 20_000


class CallRecord:
    def __init__(self, model: Any, counters: Counters) -> None:
        self.model = model
        self.fields: dict[str, Any] = {"model": type(model).__name__}
        self.autocasts: Counter[str] = Counter()
        self.loss_gradient: Any = None
        self.has_gradients = False
        self._counters = counters
        self._names = {id(module): name for name, module in model.named_modules()}
        self._open: list[tuple[str, str]] = []
        self._events: list[tuple[dict[str, Any], Any]] = []
        self._seen: Counter[tuple[str, str]] = Counter()

    def run(self, module: Any, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kind = type(module).__name__
        caller = self._open[-1] if self._open else None
        # A module that is made on the spot, such as a loss, has no name of its own.
        name = self._names.get(id(module), f"{caller[0]}.{kind}".lstrip(".") if caller else "")
        if caller:
            # What a module is given was computed by its caller.
            self._note("input", name, caller, first_float(args or kwargs))
        self._open.append((name, kind))
        try:
            output = call(module, *args, **kwargs)
        except Exception as error:
            message = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0][:200]}"
            if self.fields.get("error", {}).get("message") != message:  # the innermost module names it
                self.fields["error"] = {"module": name, "kind": kind, "type": type(error).__name__, "message": message}
            raise
        finally:
            self._open.pop()
        self.fields.pop("error", None)  # it was caught and dealt with
        tensor = first_float(output)
        self._note("output", name, (name, kind), tensor)
        if tensor is not None and tensor.grad_fn is not None:
            # The gradient of a module's output was computed by whatever used that output.
            turn = self._seen["output", name]
            tensor.register_hook(lambda gradient: self._note_gradient(name, kind, turn, gradient))
        return output

    def note_weight_gradients(self) -> None:
        modules = dict(self.model.named_modules())
        self.fields["without_gradient"] = [name for name, each in self.model.named_parameters() if each.grad is None]
        for name, parameter in self.model.named_parameters():
            owner = name.rpartition(".")[0]
            self._note("weight-gradient", name, (owner, type(modules.get(owner)).__name__), parameter.grad)

    def as_json(self) -> dict[str, Any]:
        events = [{**event, **summary(tensor)} if tensor is not None else event for event, tensor in self._events]
        scale = None if self.loss_gradient is None else float(self.loss_gradient.cpu().double().sum())
        autocast = self.autocasts.most_common(1)[0][0] if self.autocasts else ""
        return {**self.fields, "events": events, "loss_scale": scale, "autocast": autocast}

    def _note_gradient(self, name: str, kind: str, turn: int, gradient: Any) -> None:
        self.has_gradients = True
        self._note("gradient", name, (name, kind), gradient, turn)

    def _note(self, what: str, name: str, maker: tuple[str, str], tensor: Any, turn: int | None = None) -> None:
        if tensor is None or len(self._events) >= _MOST_EVENTS:
            return
        self._seen[what, name] += 1
        event = {"what": what, "name": name, "turn": turn or self._seen[what, name], "module": maker[0]}
        event["kind"] = maker[1]
        # An exotic tensor goes unwatched, so that the script runs on.
        with self._counters.uncounted(), contextlib.suppress(RuntimeError, TypeError):
            if tensor.device.type == "xla":
                # Read at the end: reading now would cut XLA's graph, and add compilations.
                self._events.append((event, tensor.detach().clone()))
            else:
                self._events.append(({**event, **summary(tensor)}, None))
