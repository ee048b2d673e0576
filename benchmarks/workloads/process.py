"""Settings that libraries read as they load, and so must be made before torch is imported."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib import metadata
from typing import Mapping

from .protocol import Device, Request, Size, Unavailable

# Each would change the precision or the launch mode behind the request's back.
_OVERRIDES = (
    "ACCELERATE_MIXED_PRECISION",
    "ACCELERATE_USE_CPU",
    "XLA_USE_BF16",
    "XLA_USE_FP16",
    "XLA_DOWNCAST_BF16",
    "XLA_DOWNCAST_FP16",
    # Compiled graphs must not pass from one revision to the next.
    "XLA_PERSISTENT_CACHE_PATH",
    "LOCAL_RANK",
    "RANK",
    "WORLD_SIZE",
)
# A tiny model's run is mostly compilation, and LLVM's optimisations nearly triple that.
_QUICK_COMPILE = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"


def prepare(request: Request) -> None:
    xla_version = _xla_version(request.device) if request.device.is_xla else None
    for name in _OVERRIDES:
        os.environ.pop(name, None)
    os.environ.update(variables(request, os.environ, xla_version))
    if request.device is Device.XLA_GPU and importlib.util.find_spec("torch_xla_cuda_plugin"):
        # The first versions with a CUDA plugin load it only when told to.
        os.environ["XLA_REGISTER_INSTALLED_PLUGINS"] = "1"
    if not request.device.is_xla:
        # Older Trainers take an XLA device whenever torch_xla can be found. None marks a module as absent.
        sys.modules["torch_xla"] = None  # type: ignore[assignment]


def variables(request: Request, inherited: Mapping[str, str], xla_version: str | None) -> dict[str, str]:
    chosen = {
        "USE_TORCH": "1",
        "USE_TF": "0",
        "USE_FLAX": "0",
        "USE_JAX": "0",
        "USE_TORCH_XLA": "1" if request.device.is_xla else "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    if request.device.is_gpu:
        # With several GPUs in sight the Trainer would use them all, and multiply the batch.
        chosen["CUDA_VISIBLE_DEVICES"] = inherited.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    elif request.size is Size.TINY:
        # Threads only slow matrices this small, and make the time depend on what else is running.
        chosen.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if request.device is Device.XLA_CPU:
        chosen.update(PJRT_DEVICE="CPU", CPU_NUM_DEVICES="1")
        if request.size is Size.TINY:
            chosen["XLA_FLAGS"] = f"{_QUICK_COMPILE} {inherited.get('XLA_FLAGS', '')}".strip()
    elif request.device is Device.XLA_GPU:
        assert xla_version is not None
        # torch_xla renamed the device type in 2.2.
        renamed = tuple(int(part) for part in xla_version.split(".")[:2]) >= (2, 2)
        chosen.update(PJRT_DEVICE="CUDA" if renamed else "GPU", GPU_NUM_DEVICES="1")
    return chosen


def _xla_version(device: Device) -> str:
    try:
        return metadata.version("torch_xla")
    except metadata.PackageNotFoundError:
        raise Unavailable(
            f"{device.value} needs torch_xla, which this environment lacks",
            next_step="install it there, or leave out --python",
        ) from None
