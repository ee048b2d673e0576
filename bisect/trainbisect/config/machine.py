"""Describes this machine and its GPU."""

import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

import psutil

from trainbisect.values.measurement import Machine


@cache
def this_machine() -> Machine:
    return Machine(
        name=os.environ.get("TRAINBISECT_MACHINE") or platform.node() or "unnamed",
        os=f"{platform.system()} {platform.release()}",
        arch=platform.machine(),
        cpu=_cpu_model(),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        gpu=_ask_gpu("name"),
        gpu_driver=_ask_gpu("driver_version"),
    )


def gpu_generation() -> int | None:
    """The major number of the GPU's compute capability."""
    capability = re.match(r"\d+", _ask_gpu("compute_cap") or "")
    return int(capability[0]) if capability else None


def gpu_memory_of(pids: set[int]) -> int:
    lines = nvidia_smi("--query-compute-apps=pid,used_memory")
    rows = (re.fullmatch(r"(\d+), *(\d+)", line) for line in lines)
    return sum(int(row[2]) * 2**20 for row in rows if row and int(row[1]) in pids)


def _ask_gpu(field: str) -> str | None:
    first_visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first_visible in ("", "-1"):
        return None
    chosen = [] if first_visible.startswith("MIG") else [f"--id={first_visible}"]
    return next(iter(nvidia_smi(f"--query-gpu={field}", *chosen)), None)


def nvidia_smi(*arguments: str) -> list[str]:
    command = ["nvidia-smi", *arguments, "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def _cpu_model() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
