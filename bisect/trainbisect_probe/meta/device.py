"""Puts the pretended device together, and says on which side of it each operator's results lie."""

from __future__ import annotations

import re
import threading
from typing import Any, Callable, NoReturn

import torch

from trainbisect_probe.counts.counter import OperatorCounter
from trainbisect_probe.counts.device import RealDevice
from trainbisect_probe.counts.operators import OperatorKind, tensors_in
from trainbisect_probe.meta import assumptions, kernels
from trainbisect_probe.meta.autocast import pretend_autocast
from trainbisect_probe.meta.calls import TorchCalls, is_called_with_a_gpu_tensor
from trainbisect_probe.meta.cuda import pretend_cuda
from trainbisect_probe.meta.gpus import GPUS, GpuModel
from trainbisect_probe.meta.operators import result_of, written_by
from trainbisect_probe.meta.placement import HOST, pretend_placement
from trainbisect_probe.meta.ranks import exchange, pretend_ranks
from trainbisect_probe.meta.reads import give_stand_ins
from trainbisect_probe.meta.storages import let_blanks_be_resized, own_state, state_of
from trainbisect_probe.meta.weights import empty_the_weights
from trainbisect_probe.wrapping import wrap

_CPU = torch.device("cpu")
_TAKES_HOST_TENSORS = re.compile(r"^_?(?:unsafe_)?index(?:_put.*)?$|copy|_foreach|_fused|ctc|pack|rnn|same_size")
_library = torch.library.Library("aten", "IMPL")


class MetaDevice(RealDevice):
    def __init__(self, gpu: GpuModel | None) -> None:
        self._gpu = gpu

    def is_on_gpu(self, tensor: Any) -> bool:
        return state_of(tensor).on_gpu

    def attention(self, *args: Any, **kwargs: Any) -> Any:
        if self._gpu and self.is_on_gpu(args[0]):
            return kernels.attention(self._gpu, *args, **kwargs)
        return super().attention(*args, **kwargs)

    def run(self, function: Any, operator: OperatorKind, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
        device = kwargs.get("device")
        if operator.is_view or (any(each.is_meta for each in inputs) if device is None else device.type == "meta"):
            return function(*args, **kwargs)
        if operator.is_collective and function.namespace == "c10d":
            return exchange(function, operator, args, kwargs)
        on_gpu = self._goes_to_gpu(device, inputs)
        if on_gpu and not (
            operator.takes_only_shapes or _TAKES_HOST_TENSORS.search(operator.name) or _is_in_backward()
        ):
            self._refuse_two_devices(operator, inputs[bool(operator.written) :])
        if device is not None:
            kwargs = {name: _CPU if name == "device" else value for name, value in kwargs.items()}
            kwargs.pop("pin_memory", None)
        result = result_of(function, operator, args, kwargs, inputs, on_gpu)
        # What torch's compiled code makes on its own, as DDP its buckets, is on the host until the GPU writes to it.
        if on_gpu and operator.name != "copy_":
            for each in tensors_in((result, *written_by(operator, args, kwargs))):
                if each.layout is torch.strided:
                    own_state(each).on_gpu = True
        return result

    def _goes_to_gpu(self, device: Any, inputs: list[Any]) -> bool:
        if device is not None and (device.type == "cuda" or device == HOST):
            return bool(device.type == "cuda")
        if inputs:
            return any(state_of(each).on_gpu for each in inputs)
        return self._gpu is not None and (_is_in_backward() or is_called_with_a_gpu_tensor())

    def _refuse_two_devices(self, operator: OperatorKind, inputs: list[Any]) -> None:
        if any(each.dim() and each.numel() and not self.is_on_gpu(each) for each in inputs):
            what = f"gives {operator.name} a tensor on the host beside one on the GPU, which CUDA refuses"
            assumptions.refuse(what, "move that tensor to the GPU")


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def pretend(name: str, assume: Callable[[str], None], refuse: Callable[[str, str], NoReturn]) -> MetaDevice:
    """For the rest of this process. Its operators must then run through a counter with the result as its device."""
    assumptions.report_to(assume, refuse)
    device = MetaDevice(gpu := GPUS.get(name))
    if gpu:
        pretend_cuda(gpu)
        pretend_placement()
        pretend_autocast(_library)
        kernels.pretend_kernels(_library)
    TorchCalls().__enter__()
    let_blanks_be_resized()
    give_stand_ins()
    empty_the_weights()
    pretend_ranks()

    def in_thread(run: Callable[..., None], thread: Any) -> None:
        with OperatorCounter(device):  # whose counts nobody reads
            run(thread)

    wrap([threading.Thread], "_bootstrap_inner", in_thread)
    return device
