"""Stand-ins for nvidia-smi, for NVML's Python bindings and for torch, each as its maker documents it."""

import os

from tests.repos import write_files

NVIDIA_SMI = """#!/bin/sh
echo "$1$2" >> "$0.calls"
case "$1" in
    *=name) echo "Test GPU" ;;
    *=driver_version) echo {driver} ;;
    *=compute_cap) echo {capability} ;;
    *=uuid) echo GPU-a; echo GPU-b ;;
esac
"""
NVML = """
import os, time, types
nvmlMemory_v2 = 0x2000028
class NVMLError(Exception): pass
def nvmlInit(): pass
nvmlDeviceGetHandleByUUID = {"GPU-a": "GPU0", "GPU-b": "GPU1"}.get
def nvmlDeviceGetComputeRunningProcesses(gpu):
    return [types.SimpleNamespace(pid=1, usedGpuMemory=None)] * (os.getenv(gpu) == "process")
def nvmlDeviceGetMemoryInfo(gpu, version=None):
    return types.SimpleNamespace(used=2**33 if os.getenv(gpu) == "memory" else 2**20)
def nvmlDeviceGetCurrentClocksEventReasons(gpu):
    return 0x40 if os.getenv(gpu) == "hot" else 0x1
def nvmlDeviceGetFieldValues(gpu, fields):
    if os.getenv(gpu) != "capped":
        raise NVMLError("Not Supported")
    return [types.SimpleNamespace(nvmlReturn=0, value=types.SimpleNamespace(ullVal=time.time_ns() * (fields == [74])))]
"""
TORCH = """
import types
__version__, version, _peak = {version!r}, types.SimpleNamespace(cuda={cuda!r}), [0]
def allocate(size): _peak[0] = max(_peak[0], size)
memory = types.SimpleNamespace(
    reset_peak_memory_stats=lambda: _peak.__setitem__(0, 0),
    reset_max_memory_allocated=lambda: memory.reset_peak_memory_stats(),
)
cuda = types.SimpleNamespace(
    is_available=lambda: {works}, is_initialized=lambda: {works}, device_count=lambda: 1,
    max_memory_allocated=lambda index: _peak[0], memory=memory, **vars(memory),
)
"""


def with_gpu(folder, driver="580.65.06", capability="9.0"):
    """The variables of a machine that has two."""
    write_files(folder, {"nvidia-smi": NVIDIA_SMI.format(driver=driver, capability=capability), "pynvml.py": NVML})
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(folder)}


def torch_module(version="2.11.0", cuda="13.0", works=True):
    return TORCH.format(version=version, cuda=cuda, works=works)
