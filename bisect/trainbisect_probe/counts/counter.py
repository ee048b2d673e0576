"""Adds up the costs of all the operators that a thread calls, and of its backward passes."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from trainbisect_probe.counts import names
from trainbisect_probe.counts.device import RealDevice, composite
from trainbisect_probe.counts.operators import (
    OperatorKind,
    flops,
    is_optimizers_own_read,
    operator_of,
    tensors_in,
    tensors_read,
)
from trainbisect_probe.counts.peak import Peak
from trainbisect_probe.counts.stacks import Stack, Stacks

_BLOCK = 512  # CUDA's caching allocator rounds each size up to this
_DIGITS = 4
_FAKE_MODE = getattr(getattr(torch._C, "_TorchDispatchModeKey", None), "FAKE", None)


class OperatorCounter(TorchDispatchMode):  # type: ignore[misc]
    """Once any tensor is on a GPU, those on the host cost nothing but their operators. Until then they all count."""

    def __init__(self, device: RealDevice, by_line: bool = False, whole_peak: bool = False) -> None:
        """`whole_peak` asks for the peak of all tensors too, beside that of those which the step makes."""
        super().__init__()
        self.device, self.uses_gpu = device, False
        self._stack: Callable[[], Stack] = Stacks().current if by_line else tuple
        self._whole = Peak() if whole_peak else None
        self.begin_step()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch would otherwise import its compiler at the first operator

    def begin_step(self) -> None:
        self._counts: defaultdict[Stack, Counter[str]] = defaultdict(Counter)
        self._made = Peak()

    def add(self, name: str) -> None:
        self._counts[self._stack()][name] += 1

    def resized(self, storage: Any) -> None:
        for peak in (self._made, self._whole):
            if peak and storage._cdata in peak:
                peak.add(storage, self._stack())
                peak.look()

    def by_stack(self) -> dict[Stack, Counter[str]]:
        counts = defaultdict(Counter, {stack: Counter(its) for stack, its in self._counts.items()})
        for name, peak in ((names.PEAK_ALLOCATED, self._made), (names.GPU_MEMORY, self._whole)):
            for stack, size in peak.by_stack() if peak else ():
                counts[stack][name] += size
        return counts

    def totals(self) -> dict[str, int]:
        summed: Counter[str] = Counter()
        for its in self.by_stack().values():
            summed.update(its)
        totals = {name: summed[name] for name in ([names.GPU_MEMORY] if self._whole else []) + [*names.OF_A_STEP]}
        # Models keep a few small products in fp32 on purpose, and a change in those is no lost mixed precision.
        for name in names.FLOPS_BY_DTYPE.values():
            totals[name] = _rounded(totals[name], totals[names.FLOPS])
        for name in totals.keys() & {names.GPU_MEMORY, names.BYTES_MOVED}:  # or one more scalar would be a change
            totals[name] = _rounded(totals[name], totals[name])
        return totals

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _FAKE_MODE is not None and torch._C._get_dispatch_mode(_FAKE_MODE):  # torch is only working out shapes
            return function(*args, **kwargs)
        if any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented  # for such as a DTensor, which then comes back as its parts
        operator = operator_of(function)
        if operator.is_composite:
            with self:
                return composite(function, *args, **kwargs)
        inputs = tensors_in((*args, *kwargs.values()))
        result = self.device.run(function, operator, args, kwargs, inputs)
        if operator.is_view and operator.name != "lift_fresh":
            self._counts[self._stack()][names.OPERATORS] += operator.is_launched
        else:
            self._count(operator, args, kwargs, inputs, result)
        return result

    def _count(self, operator: OperatorKind, args: Any, kwargs: Any, inputs: list[Any], result: Any) -> None:
        outputs = tensors_in((result,))
        if not self.uses_gpu and any(map(self.device.is_on_gpu, outputs)):
            self.uses_gpu, self._whole = True, self._whole and Peak(_BLOCK)
            self.begin_step()
        stack = self._stack()
        counts = self._counts[stack]
        given, made = ([each for each in tensors if self._is_counted(each)] for tensors in (inputs, outputs))
        counts[names.OPERATORS] += operator.is_launched
        counts[names.COLLECTIVES] += operator.is_collective
        counts[names.HOST_READS] += self._makes_host_wait(operator.name, args, kwargs, result)
        if operator.has_arithmetic and made:
            counts[names.FLOPS] += (amount := flops(operator.name, args, result))
            counts[names.FLOPS_BY_DTYPE.get(str(inputs[0].dtype).rpartition(".")[2], "")] += amount
        if not (operator.is_view or "empty" in operator.name):
            counts[names.BYTES_MOVED] += sum(map(_bytes_of, made if operator.takes_only_shapes else given + made))
        self._note_memory(given, made, stack)

    def _is_counted(self, tensor: Any) -> bool:
        is_there = self.device.is_on_gpu(tensor) if self.uses_gpu else not tensor.is_meta
        return is_there and tensor.layout is torch.strided and not tensor.is_nested

    def _makes_host_wait(self, name: str, args: Any, kwargs: Any, result: Any) -> bool:
        is_on_gpu = self.device.is_on_gpu
        if name == "lift_fresh":  # torch.tensor has copied it there
            return is_on_gpu(result)
        if name in ("_to_copy", "copy_"):
            source, is_async = (args[1], any(args[2:])) if name == "copy_" else (args[0], kwargs.get("non_blocking"))
            return is_on_gpu(source) != is_on_gpu(result) and not is_async
        read = tensors_read(name, args, kwargs)
        return any(map(is_on_gpu, read)) if self.uses_gpu else bool(read) and not is_optimizers_own_read()

    def _note_memory(self, given: list[Any], made: list[Any], stack: Stack) -> None:
        known = {each.untyped_storage()._cdata for each in given}
        for tensor in made:
            storage = tensor.untyped_storage()
            # A scalar's few bytes would move the peak in nearly every release.
            if tensor.dim() and storage._cdata not in known:
                self._made.add(storage, stack)
        self._made.look()
        if self._whole:
            for storage in (each.untyped_storage() for each in given + made):
                if storage._cdata not in self._whole:
                    self._whole.add(storage, stack)
            self._whole.look()


def _rounded(count: int, whole: int) -> int:
    return round(count, _DIGITS - len(str(whole)))


def _bytes_of(tensor: Any) -> int:
    """A tensor that was expanded is read only once."""
    return int(tensor.element_size() * math.prod(n for n, stride in zip(tensor.shape, tensor.stride()) if stride))
