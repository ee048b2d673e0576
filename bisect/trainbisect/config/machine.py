"""Describes this machine and its GPU."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import psutil

from trainbisect.config.gpus import first_gpu
from trainbisect.values.measurement import Machine


@cache
def this_machine() -> Machine:
    gpu = first_gpu()
    return Machine(
        name=os.environ.get("TRAINBISECT_MACHINE") or platform.node() or "unnamed",
        os=f"{platform.system()} {platform.release()}",
        arch=platform.machine(),
        cpu=_cpu_model(),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        gpu=gpu.name if gpu else None,
        gpu_driver=gpu.driver_version if gpu else None,
    )


def _cpu_model() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
