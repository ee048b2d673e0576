"""What else a run's GPUs were doing. NVML is asked before and after the run, so that the run itself is left alone."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import pynvml

from trainbisect.config.gpus import visible_gpus

SHARED = "another job was using the GPU"
_HOT, _CAPPED = "the GPU slowed its clock because of heat", "the GPU slowed its clock at its power limit"
# A container may not see other jobs' processes, but does see their memory. A driver or a desktop holds less than this.
_IDLE_BYTES = 2**30
# nvmlClocksThrottleReasons: SwPowerCap and HwPowerBrakeSlowdown; SwThermalSlowdown and HwThermalSlowdown.
_REASONS = {_CAPPED: 0x04 | 0x80, _HOT: 0x20 | 0x40}
_POLICIES = {_CAPPED: pynvml.NVML_PERF_POLICY_POWER, _HOT: pynvml.NVML_PERF_POLICY_THERMAL}
_LEAST_SHARE_THROTTLED = 0.02  # of a run's time


@dataclass(frozen=True)
class _State:
    is_shared: bool
    reasons: int
    throttled_ns: dict[str, int]  # since the driver started


class GpuWatch:
    """Made just before a run, with the GPU of its worker if it has one."""

    def __init__(self, own_gpu: str | None) -> None:
        handles = {name: _handle(name) for name in ([own_gpu] if own_gpu else visible_gpus()) if _is_ready()}
        self._handles = {name: handle for name, handle in handles.items() if handle is not None}
        self.names = list(self._handles)
        self._before = {name: _state(handle) for name, handle in self._handles.items()}

    def disturbances(self, used: Collection[str], seconds: float) -> tuple[str, ...]:
        """`used` names the GPUs as CUDA_VISIBLE_DEVICES does."""
        found = set()
        for name in self._handles.keys() & set(used):
            before, after = self._before[name], _state(self._handles[name])
            found |= {SHARED} if before.is_shared else set()
            for text, mask in _REASONS.items():
                throttled = (after.throttled_ns[text] - before.throttled_ns[text]) / 1e9
                found |= {text} if after.reasons & mask or throttled > _LEAST_SHARE_THROTTLED * seconds else set()
        return tuple(sorted(found))

    def memory_of(self, pids: Collection[int]) -> int:
        """Nothing in a container, where NVML gives the host's process ids."""
        processes = (each for handle in self._handles.values() for each in _processes(handle))
        return sum(each.usedGpuMemory or 0 for each in processes if each.pid in pids)


@cache
def _is_ready() -> bool:
    return _asked(lambda: pynvml.nvmlInit() or True) is not None


def _handle(name: str) -> Any:
    by_index, by_uuid = pynvml.nvmlDeviceGetHandleByIndex, pynvml.nvmlDeviceGetHandleByUUID
    return _asked(lambda: by_index(int(name)) if name.isdecimal() else by_uuid(name))


def _state(handle: Any) -> _State:
    memory = _asked(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2).used) or 0

    def throttled(policy: int) -> int:
        return _asked(lambda: pynvml.nvmlDeviceGetViolationStatus(handle, policy).violationTime) or 0

    return _State(
        bool(_processes(handle)) or memory > _IDLE_BYTES,
        _asked(lambda: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)) or 0,
        {text: throttled(policy) for text, policy in _POLICIES.items()},
    )


def _processes(handle: Any) -> list[Any]:
    return _asked(lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(handle)) or []


def _asked(question: Callable[[], Any]) -> Any:
    """None where this card, driver or container does not answer it."""
    with suppress(pynvml.NVMLError):
        return question()
    return None
