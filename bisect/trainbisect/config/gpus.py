"""This machine's NVIDIA GPUs, as nvidia-smi describes them. It is asked once, and never during a run."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

# CUDA numbers the fastest card first, and only its driver knows which that is.
_ASKS_THE_DRIVER = """
import ctypes, uuid
cuda, count, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
assert cuda.cuInit(0) == cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
for ordinal in range(count.value):
    device = ctypes.c_int()
    assert cuda.cuDeviceGet(ctypes.byref(device), ordinal) == cuda.cuDeviceGetUuid(name, device) == 0
    print(f"GPU-{uuid.UUID(bytes=name.raw)}")
"""


@dataclass(frozen=True)
class Gpu:
    name: str
    driver_version: str | None
    capability: tuple[int, int] | None

    @property
    def driver(self) -> int | None:
        major = re.match(r"\d+", self.driver_version or "")
        return int(major[0]) if major else None


@cache
def first_gpu() -> Gpu | None:
    """The first that CUDA_VISIBLE_DEVICES leaves."""
    name = _ask("name")
    capability = name and re.fullmatch(r"(\d+)\.(\d+)", _ask("compute_cap") or "")
    numbers = (int(capability[1]), int(capability[2])) if capability else None
    return Gpu(name, _ask("driver_version"), numbers) if name else None


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    installed, named = _installed(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if named is None or not installed:
        return [str(index) for index, _ in enumerate(installed)]
    # CUDA ignores all that follows an invalid entry, such as -1.
    return list(dict.fromkeys(filter(None, (name.strip() for name in re.split(r"(?:^|,)\s*-", named)[0].split(",")))))


def uuid_of(name: str) -> str | None:
    """For a name in CUDA_VISIBLE_DEVICES. nvidia-smi and NVML number the cards by their slots, and CUDA need not."""
    if name.isdecimal():
        return next(iter(_in_cudas_order()[int(name) :]), None)
    return next((each for each in _installed() if each.startswith(name)), name)


@cache
def _in_cudas_order() -> list[str]:
    is_by_slot = len(_installed()) < 2 or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if is_by_slot or len(set(_nvidia_smi("--query-gpu=name"))) < 2:
        return _installed()
    every_card = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return _lines_of([sys.executable, "-I", "-c", _ASKS_THE_DRIVER], every_card)


@cache
def _installed() -> list[str]:
    return _nvidia_smi("--query-gpu=uuid")


def _ask(field: str) -> str | None:
    first_visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first_visible in ("", "-1"):
        return None
    chosen = [] if first_visible.startswith("MIG") else [f"--id={uuid_of(first_visible) or first_visible}"]
    return next(iter(_nvidia_smi(f"--query-gpu={field}", *chosen)), None)


def _nvidia_smi(*arguments: str) -> list[str]:
    return _lines_of(["nvidia-smi", *arguments, "--format=csv,noheader,nounits"])


def _lines_of(command: list[str], variables: dict[str, str] | None = None) -> list[str]:
    try:
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]
