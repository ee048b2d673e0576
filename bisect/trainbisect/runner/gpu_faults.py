"""Tells a failure that the GPU or its other users caused from one of the revision's."""

import re
from collections.abc import Collection
from dataclasses import replace

from trainbisect.base.formatting import size_text
from trainbisect.runner.failures import OUT_OF_MEMORY
from trainbisect.runner.nvml import IDLE_BYTES, GpuWatch
from trainbisect.values.metric import Failure
from trainbisect.values.units import convert

# The words of CUDA's runtime, of its driver and of NCCL. Faults that a kernel can cause are not among them.
_OF_THE_CARD = re.compile(
    r"uncorrectable (?:ECC|NVLink) error|CUDA(?: driver)? error: (?:unknown error|system not yet initialized)"
    r"|CUDA unknown error|busy or unavailable|CUDA driver initialization failed|fallen off the bus|GPU is lost"
    r"|Invalid access of peer GPU memory over nvlink|unsupported display driver / cuda driver combination"
)
_ASKED_FOR = re.compile(r"Tried to allocate (\d+(?:\.\d+)?) (\w+)")
_GPU = re.compile(r"\bGPU (\d+)")
# torch names its own process otherwise, unless a container gives that another id.
_OTHER_PROCESS = re.compile(r"Process (\d+) has (\d+(?:\.\d+)?) (\w+) memory in use")
_OWN_PROCESS = "this process has"


def unless_the_gpus_fault(failure: Failure, tail: str, pids: Collection[int], watch: GpuWatch) -> Failure:
    """`pids` are those of the run. Such a failure is no evidence, so it is neither blamed nor kept."""
    if fault := _OF_THE_CARD.search(failure.message):
        cause = f"the GPU failed ({fault[0]})"
    elif failure.signature == OUT_OF_MEMORY and (held := _held_by_others(failure, tail, pids, watch)):
        cause = f"the GPU ran out of memory while other jobs held {size_text(held)} of it"
    else:
        return failure
    advice = "run it again on a free and sound GPU; nvidia-smi shows its state"
    return replace(Failure.unavailable(cause, advice), detail=failure.detail)


def _held_by_others(failure: Failure, tail: str, pids: Collection[int], watch: GpuWatch) -> float:
    """0 unless the allocation that failed would have fitted there."""
    if not re.search(r"CUDA|GPU", failure.message):
        return 0
    error = next((line for line in reversed(tail.splitlines()) if "out of memory" in line), "")
    others = _OTHER_PROCESS.findall(error) if _OWN_PROCESS in error else []
    told = sum(_bytes(size, unit) for pid, size, unit in others if int(pid) not in pids)
    gpu, asked = _GPU.search(error), _ASKED_FOR.search(error)
    held = max(told, watch.held_by_others(int(gpu[1]) if gpu else 0))
    return held if held > max(IDLE_BYTES, _bytes(*asked.groups()) if asked else 0) else 0


def _bytes(size: str, unit: str) -> float:
    return convert(float(size), unit, "B") or 0
