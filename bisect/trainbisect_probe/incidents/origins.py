"""Follows each NaN and each infinity from the operator that made it, through the tensors that are computed from it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from trainbisect_probe.counts.stacks import Stack, Stacks, calling_stack
from trainbisect_probe.ending import at_end, end_all_ranks

_NAN, _INFINITY = "NaN", "infinity"
# A NaN that is masked away is gone after a few operators. One that so many have passed on is in all that follows.
_SPREAD = 1000
_MOST_ORIGINS = 100
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


@dataclass
class _Origin:
    number: int
    value: str
    operator: str
    stack: Stack
    in_backward: bool
    was_given: bool  # it came from outside torch, as from a file or from numpy
    infinity: _Origin | None  # that this NaN was computed from
    reach: int = 0  # the operators outside a backward pass that passed it on. A scaler expects overflows inside one
    came_out: bool = False  # as a loss, as a number that the script read, or by spreading to all that follows


class OriginTracker(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, most_operators: int | None, report: Callable[..., None]) -> None:
        super().__init__()
        self._most_operators, self._report = most_operators or math.inf, report
        self._process = os.getpid()
        self._stack = Stacks().current if hasattr(torch._C._autograd, "_get_sequence_nr") else calling_stack
        self._origins: dict[tuple[str, str, Stack], _Origin] = {}
        self._held: dict[int, _Origin] = {}  # by the address of a storage
        self._operators = self._spread = 0
        at_end(self._tell)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch would otherwise import its compiler at the first operator

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented  # for such as a DTensor, which then comes back as its parts
        result = function(*args, **(kwargs or {}))
        if self._process == os.getpid():
            self._operators += 1
            self._follow(function, list(_floats((args, kwargs))), result)
            if self._spread > _SPREAD or self._operators >= self._most_operators:
                self._report("ended")
                end_all_ranks()
        return result

    def _follow(self, function: Any, inputs: list[Any], result: Any) -> None:
        name, aliases = function._schema.name, [each.alias_info for each in function._schema.returns]
        if aliases and all(each and not each.is_write for each in aliases):  # a view
            return
        stack, in_backward = self._stack(), _is_in_backward()
        given = [self._held[at] for at in map(_address, inputs) if at in self._held]
        starts_backward = name == "aten::ones_like" and bool(given) and inputs[0].dim() == 0
        if given and (starts_backward or name == "aten::_local_scalar_dense") and _worst_of(inputs[0]):
            given[0].came_out = True
            if starts_backward and given[0].value == _NAN:
                self._most_operators = self._operators
        for output in _floats(result):
            value = None if "empty" in name else _worst_of(output)
            if value is None:
                if output.numel() * output.element_size() >= _storage(output).nbytes():
                    self._held.pop(_address(output), None)
                continue
            origin = min((each for each in given if each.value == value), key=lambda each: each.number, default=None)
            if origin is None:
                was_given = any(each is not output and _worst_of(each) == value for each in inputs)
                infinity = given[0] if given and value == _NAN else None
                new = _Origin(len(self._origins), value, name, stack, in_backward, was_given, infinity)
                origin = self._origins.setdefault((value, name, stack[-1:]), new)
            self._held[_address(output)] = origin
            origin.reach += not in_backward
            self._spread += 2 * (value == _NAN and not in_backward)
            origin.came_out |= self._spread > _SPREAD
        self._spread = max(0, self._spread - 1)

    def _tell(self) -> None:
        if self._process == os.getpid():
            self._process = 0
            origins = sorted(self._origins.values(), key=lambda each: -each.reach)[:_MOST_ORIGINS]
            fields = [{**vars(each), "infinity": each.infinity and each.infinity.number} for each in origins]
            self._report("origins", origins=fields, operators=self._operators)


def _floats(value: Any) -> Iterator[Any]:
    """Reading a tensor of XLA would cut its graph."""
    for each in tree_flatten(value)[0]:
        is_plain = type(each) in (torch.Tensor, torch.nn.Parameter) and each.layout is torch.strided
        if is_plain and each.dtype in _FLOATS and each.device.type not in ("meta", "xla") and not each.is_nested:
            yield each


def _worst_of(tensor: Any) -> str | None:
    if bool(tensor.sum().isfinite()):
        return None
    return _NAN if bool(tensor.isnan().any()) else _INFINITY if bool(tensor.isinf().any()) else None


def _storage(tensor: Any) -> Any:
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()


def _address(tensor: Any) -> int:
    return int(_storage(tensor).data_ptr())


def _is_in_backward() -> bool:
    return bool(getattr(torch._C, "_current_graph_task_id", lambda: -1)() != -1)
