"""Keeps a counted run out of torch.compile, and counts the graph breaks that compiling its model would meet."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import torch


def run_eagerly(assume: Callable[[str], None]) -> None:
    """The operators inside a compiled graph cannot be seen."""
    original = torch.compile

    def uncompiled(model: Any = None, **_options: Any) -> Any:
        assume("what the script compiles is counted as if it did not")
        importlib.import_module("torch._dynamo").config.disable = True
        return original(model, backend="eager")

    torch.compile = uncompiled


class FirstForward:
    """Keeps the first call of a model that is being trained."""

    def __init__(self) -> None:
        self._call: tuple[Any, Any, Any] | None = None
        usual = torch.nn.Module.__call__

        def call(model: Any, *args: Any, **kwargs: Any) -> Any:
            if self._call is None and torch.is_grad_enabled() and any(p.requires_grad for p in model.parameters()):
                self._call, torch.nn.Module.__call__ = (model, args, kwargs), usual
            return usual(model, *args, **kwargs)

        torch.nn.Module.__call__ = call

    def graph_breaks(self) -> int | None:
        if self._call is None:
            return None
        model, args, kwargs = self._call
        if isinstance(model, torch.nn.parallel.DistributedDataParallel):  # whose other ranks would not take part
            model = model.module
        with torch.enable_grad():
            return graph_breaks(getattr(model, "_orig_mod", model), *args, **kwargs)


def graph_breaks(model: Any, /, *args: Any, **kwargs: Any) -> int:
    """In one forward pass. No kernel is generated, so this needs no compiler."""
    dynamo = importlib.import_module("torch._dynamo")
    dynamo.config.disable = False
    dynamo.optimize("eager")(model)(*args, **kwargs)
    return int(sum(dynamo.utils.counters["graph_break"].values()))
