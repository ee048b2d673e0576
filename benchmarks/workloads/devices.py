"""Proves that the device that was asked for is there, and reads its counters."""

from __future__ import annotations

import subprocess
import sys
import threading

import torch

from .protocol import Device, Precision, Request, Size, Unavailable, summary

# Ampere, the first generation with bf16 arithmetic. Newer torch emulates bf16 on older GPUs and calls it supported.
_BF16_CAPABILITY = 8
# A CUDA runtime starts in seconds; one that has not started in two minutes is stuck.
_XLA_START_SECONDS = 120
# A loader whose batches have all been taken ends in milliseconds.
_LOADER_SECONDS = 5
_XLA_KIND = "import torch_xla.core.xla_model as xm; print(xm.xla_device_hw(xm.xla_device()))"


def require(request: Request) -> None:
    if request.device.is_gpu:
        _require_cuda(request)
    elif request.size is Size.TINY:
        torch.set_num_threads(1)
    if request.device is Device.XLA_GPU:
        _require_xla_cuda()


def _require_cuda(request: Request) -> None:
    # XLA needs it too: the Trainer's autocast is CUDA's, which turns itself off where torch sees no GPU.
    if not torch.cuda.is_available():
        found = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        instead = "xla-cpu" if request.device.is_xla else "cpu"
        raise Unavailable(
            f"{request.device.value} needs a CUDA GPU, and torch {torch.__version__} {found}",
            next_step=f"check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device {instead}",
        )
    name = torch.cuda.get_device_name()
    if request.precision is Precision.BF16 and torch.cuda.get_device_capability()[0] < _BF16_CAPABILITY:
        raise Unavailable(f"{name} has no bf16 arithmetic", next_step="use --precision fp16, or an Ampere or newer GPU")
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        raise Unavailable(
            f"torch {torch.__version__} cannot run on {name} ({summary(error)})",
            next_step="free the GPU if it is full, or choose a torch that supports it with --with",
        ) from error


def _require_xla_cuda() -> None:
    # In a child, because a torch_xla without CUDA can abort the process where it should raise.
    try:
        child = subprocess.run(
            [sys.executable, "-c", _XLA_KIND], capture_output=True, text=True, timeout=_XLA_START_SECONDS
        )
    except subprocess.TimeoutExpired:
        said = f"no answer in {_XLA_START_SECONDS} s"
    else:
        lines = (child.stderr if child.returncode else child.stdout).strip().splitlines()
        said = lines[-1] if lines else f"exit status {child.returncode}"
    if said not in ("GPU", "CUDA"):
        raise Unavailable(
            f"this torch_xla cannot reach the GPU ({said})",
            next_step="install its makers' CUDA wheel or plugin (PyPI's build has no CUDA), or use --device xla-cpu",
        )


def check_placement(device: Device, model: torch.nn.Module) -> None:
    """A run on another device must never be recorded under the name that was asked for."""
    used = next(model.parameters()).device.type
    if used != ("xla" if device.is_xla else device.value):
        raise Unavailable(
            f"this revision's Trainer put the model on {used}, not on {device.value}",
            next_step="choose another device, or a framework version that the revision supports with --with",
        )


def facts(device: Device) -> dict[str, str]:
    if device.is_gpu:
        return {"gpu_model": torch.cuda.get_device_name(), "cuda_version": str(torch.version.cuda)}
    return {"torch_threads": str(torch.get_num_threads())}


def run_pending_graph() -> None:
    from torch_xla.core import xla_model

    xla_model.mark_step()


def finish(device: Device) -> None:
    """Wait for XLA's loader threads: one that is still in native code when Python exits aborts the process."""
    if not device.is_xla:
        return
    for thread in threading.enumerate():
        if getattr(getattr(thread, "_target", None), "__module__", "") == "torch_xla.distributed.parallel_loader":
            thread.join(_LOADER_SECONDS)


def compilations() -> int:
    """How many graphs XLA has compiled so far."""
    from torch_xla.debug import metrics

    compile_times = metrics.metric_data("CompileTime")
    return int(compile_times[0]) if compile_times else 0


def peak_gpu_memory(device: Device) -> int | None:
    """The most bytes that tensors have held at once, where the runtime keeps count."""
    if device is Device.CUDA:
        return int(torch.cuda.max_memory_allocated())
    from torch_xla.core import xla_model

    try:
        peak = xla_model.get_memory_info(xla_model.xla_device()).get("peak_bytes_used")
    except RuntimeError:  # Early PJRT runtimes leave the call unimplemented.
        return None
    return None if peak is None else int(peak)
