"""Counts operators, XLA compilations and transfers, leaving out those that the watching itself causes."""

from __future__ import annotations

import contextlib
import importlib
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

_OWN = "trainbisect"
# torch_xla renamed its transfers in 2.2.
_XLA_METRICS = {
    "CompileTime": "compilations",
    "TransferFromServerTime": "transfers to the host",
    "TransferFromDeviceTime": "transfers to the host",
}


class Counters:
    def __init__(self) -> None:
        self.operators: dict[str, dict[str, float]] = {}
        self.xla: Counter[str] = Counter()

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        profiler = _started_profiler()
        self.xla.subtract(_xla_counts())
        try:
            yield
        finally:
            self.xla.update(_xla_counts())
            if profiler is not None:
                with contextlib.suppress(Exception):
                    profiler.__exit__(None, None, None)
                    self._add(profiler.function_events)

    def uncounted(self) -> Any:
        return torch.autograd.profiler.record_function(_OWN)

    def _add(self, events: Any) -> None:
        for event in events:
            if event.name.startswith("aten::") and not _is_own(event):
                entry = self.operators.setdefault(event.name, {"calls": 0, "seconds": 0.0})
                entry["calls"] += 1
                entry["seconds"] += event.self_cpu_time_total / 1e6


def _started_profiler() -> Any:
    """None where no profiler can start. The counts are optional, so that must not end the explanation."""
    # Only one profiler can run, and the script's own has priority.
    if not torch.autograd._profiler_enabled():
        # The older one first: the newer imports all of torch's compiler, which takes seconds and can fail.
        for name in ("profiler_legacy", "profiler"):
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return importlib.import_module(f"torch.autograd.{name}").profile().__enter__()
    return None


def _is_own(event: Any) -> bool:
    while event is not None and event.name != _OWN:
        event = getattr(event, "cpu_parent", None)
    return event is not None


def _xla_counts() -> Counter[str]:
    counts: Counter[str] = Counter()
    if sys.modules.get("torch_xla") is not None:
        metrics = importlib.import_module("torch_xla.debug.metrics")
        for name, meaning in _XLA_METRICS.items():
            counts[meaning] += (metrics.metric_data(name) or [0])[0]
        # torch_xla counts an operator under its aten name when it has to run it on the host.
        fallbacks = (name for name in metrics.counter_names() if name.startswith("aten::"))
        counts["operators run on the host"] = sum(metrics.counter_value(name) or 0 for name in fallbacks)
    return counts
