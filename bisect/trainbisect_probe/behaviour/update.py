"""The first update of the weights: the optimizer's settings, its schedule, and how far the weights moved."""

from __future__ import annotations

import contextlib
import gc
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from trainbisect_probe.behaviour.tensors import local_part
from trainbisect_probe.loops.optimizers import UpdateListener
from trainbisect_probe.wrapping import with_subclasses

_SAMPLED = 4096  # elements of each parameter; a copy of them all could fill the device
_SCHEDULED_STEPS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)


class FirstUpdates(UpdateListener):
    """Of each optimizer, as far as they come before any one's second."""

    def __init__(self) -> None:
        self._made = 0
        self._done: list[_Update] = []
        self._current: _Update | None = None
        self._has_repeated = False

    @property
    def is_awaited(self) -> bool:
        return len(self._done) < self._made and not self._has_repeated

    def optimizer_made(self) -> None:
        self._made += 1

    def update_began(self, optimizer: Any, parameter: Any) -> None:
        self._has_repeated |= any(each.optimizer is optimizer for each in self._done)
        self._current = _Update(optimizer) if self.is_awaited else None

    def update_ended(self, scale: Any, skipped: Any) -> None:
        if self._current is not None and not skipped:  # a scaler skips those that overflow
            self._current.end()
            self._done.append(self._current)

    def as_json(self, names: Mapping[int, str]) -> list[dict[str, Any]]:
        return [each.as_json(names) for each in self._done]


class _Update:
    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        self._groups = [(_settings(group), list(group["params"])) for group in optimizer.param_groups]
        self._before = [(each, _sample(each)) for _, parameters in self._groups for each in parameters]
        self._moves: list[tuple[int, Any]] = []

    def end(self) -> None:
        self._moves = [(each.numel(), (_sample(each) - old).pow(2).mean()) for each, old in self._before]

    def as_json(self, names: Mapping[int, str]) -> dict[str, Any]:
        """For the end of the run: it runs the schedule on. `names` has the models' parameters, by their ids."""
        places = {id(each): f"parameter {place}" for place, (each, _) in enumerate(self._before, 1)}
        groups = [
            {"settings": settings, "parameters": [names.get(id(each), places[id(each)]) for each in parameters]}
            for settings, parameters in self._groups
        ]
        count = sum(size for size, _ in self._moves)
        square = sum(size * float(mean) for size, mean in self._moves if size) / max(1, count)
        update = {"optimizer": type(self.optimizer).__name__, "groups": groups, "size": square**0.5}
        scheduler = _scheduler_of(self.optimizer)
        return update if scheduler is None else {**update, "schedule": dict(_rates(scheduler, self._groups[0][0]))}


def _sample(parameter: Any) -> Any:
    flat = local_part(parameter).reshape(-1)
    sample = flat[:: flat.numel() // _SAMPLED | 1]  # an odd stride does not stay in one column
    return (sample.real if sample.is_complex() else sample).to(torch.float32, copy=True)


def _settings(group: Mapping[str, Any]) -> dict[str, Any]:
    def text(value: Any) -> str:
        if isinstance(value, (tuple, list)):
            return f"({', '.join(map(text, value))})"
        if isinstance(value, float) or (isinstance(value, torch.Tensor) and value.numel() == 1):
            return f"{float(value):.6g}"
        # Any other object may print its address.
        return str(value) if value is None or isinstance(value, (int, str, torch.dtype)) else type(value).__name__

    return {str(name): text(value) for name, value in group.items() if name not in ("params", "param_names")}


def _scheduler_of(optimizer: Any) -> Any:
    module = torch.optim.lr_scheduler
    base = getattr(module, "LRScheduler", None) or module._LRScheduler
    # By type, since isinstance would wake lazy objects. accelerate's wrapper shares the groups of its optimizer.
    kinds = set(with_subclasses(base))
    found = [each for each in gc.get_objects() if type(each) in kinds]
    found = [each for each in found if getattr(each.optimizer, "param_groups", None) is optimizer.param_groups]
    parts = [part for each in found for part in getattr(each, "_schedulers", ())]
    return next((each for each in found if each not in parts), None)


def _rates(scheduler: Any, first: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """The first group's learning rate after some numbers of the scheduler's steps, as far as it will go."""
    with contextlib.suppress(Exception), warnings.catch_warnings():  # it may need a metric, or have an end
        warnings.simplefilter("ignore")
        yield 0, first["lr"]
        for step in range(max(0, scheduler.last_epoch), _SCHEDULED_STEPS[-1] + 1):
            if step and step in _SCHEDULED_STEPS:
                yield step, f"{float(scheduler.optimizer.param_groups[0]['lr']):.6g}"
            scheduler.step()
