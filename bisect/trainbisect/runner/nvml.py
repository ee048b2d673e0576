"""What else a run's GPUs were doing. NVML is asked before and after the run, so that the run itself is left alone."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import pynvml

from trainbisect.config.gpus import uuid_of, visible_gpus

SHARED = "another job was using the GPU"
_HOT, _CAPPED = "the GPU slowed its clock because of heat", "the GPU slowed its clock at its power limit"
# A container may not see other jobs' processes, but does see their memory. A driver or a desktop holds less than this.
IDLE_BYTES = 2**30
# nvmlClocksEventReasons: SwPowerCap and HwPowerBrakeSlowdown; SwThermalSlowdown and HwThermalSlowdown.
_REASONS = {_CAPPED: 0x04 | 0x80, _HOT: 0x20 | 0x40}
_COUNTERS = {_CAPPED: 74, _HOT: 75}  # NVML_FI_DEV_PERF_POLICY_POWER and _THERMAL
_LEAST_SHARE_THROTTLED = 0.02  # of a run's time


@dataclass(frozen=True)
class _State:
    used_bytes: int
    has_processes: bool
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
            found |= {SHARED} if before.has_processes or before.used_bytes > IDLE_BYTES else set()
            for text, mask in _REASONS.items():
                throttled = (after.throttled_ns[text] - before.throttled_ns[text]) / 1e9
                found |= {text} if after.reasons & mask or throttled > _LEAST_SHARE_THROTTLED * seconds else set()
        return tuple(sorted(found))

    def held_by_others(self, index: int) -> int:
        """The bytes in use before or after the run, on the GPU that it knew by this number."""
        name = next(iter(self.names[index:]), None)
        return max(self._before[name].used_bytes, _state(self._handles[name]).used_bytes) if name else 0

    def memory_of(self, pids: Collection[int]) -> int:
        """Nothing in a container, where NVML gives the host's process ids."""
        processes = (each for handle in self._handles.values() for each in _processes(handle))
        return sum(each.usedGpuMemory or 0 for each in processes if each.pid in pids)


@cache
def _is_ready() -> bool:
    return _asked(lambda: pynvml.nvmlInit() or True) is not None


def _handle(name: str) -> Any:
    uuid = uuid_of(name)
    return uuid and _asked(lambda: pynvml.nvmlDeviceGetHandleByUUID(uuid))


def _state(handle: Any) -> _State:
    def throttled(counter: int) -> int:
        (field,) = pynvml.nvmlDeviceGetFieldValues(handle, [counter])
        return 0 if field.nvmlReturn else int(field.value.ullVal)

    return _State(
        _asked(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2).used) or 0,
        bool(_processes(handle)),
        _asked(lambda: pynvml.nvmlDeviceGetCurrentClocksEventReasons(handle)) or 0,
        {text: _asked(partial(throttled, counter)) or 0 for text, counter in _COUNTERS.items()},
    )


def _processes(handle: Any) -> list[Any]:
    return _asked(lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(handle)) or []


def _asked(question: Callable[[], Any]) -> Any:
    """None where this card, driver or container does not answer it, or this release of the bindings lacks it."""
    with suppress(pynvml.NVMLError, AttributeError):
        return question()
    return None
