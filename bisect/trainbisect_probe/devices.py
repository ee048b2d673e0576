"""Reports where a process computed and the most GPU memory that it held, and keeps it on its worker's GPU."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end
from trainbisect_probe.guards.refusals import Refusal, refuse
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap

_RESETS = ("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached")


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    _require_own_gpu(options["own_gpu"], report)
    peaks: dict[int, int] = {}
    if options["has_gpu"]:
        once_imported("torch", lambda torch: _outlast_resets(torch, peaks))

    def tell() -> None:
        with contextlib.suppress(Exception):  # a torch that failed to import, or a package of that name
            if torch := sys.modules.get("torch"):
                report("device", **_seen(torch, peaks, options["has_gpu"]))
        if peaks:  # the script may have chosen a GPU itself
            _require_own_gpu(options["own_gpu"], report)

    at_end(tell)


def _seen(torch: Any, peaks: dict[int, int], has_gpu: bool) -> dict[str, object]:
    _note_peaks(torch.cuda, peaks)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = {index: visible.split(",")[index].strip() if visible else str(index) for index in peaks}
    # Asking takes a moment, which is worth it only where a GPU was passed over.
    is_usable = bool(peaks) or not has_gpu or torch.cuda.is_available()
    return {
        "gpus": {names[index]: peak for index, peak in peaks.items()},
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "usable": bool(is_usable),
    }


def _note_peaks(cuda: Any, peaks: dict[int, int]) -> None:
    for index in range(cuda.device_count()) if cuda.is_initialized() else ():
        if peak := cuda.max_memory_allocated(index):
            peaks[index] = max(peak, peaks.get(index, 0))


def _outlast_resets(torch: dict[str, Any], peaks: dict[int, int]) -> None:
    """The Trainer's memory report, and many scripts, start torch's count again."""
    cuda = torch.get("cuda")

    def noting(reset: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        _note_peaks(cuda, peaks)
        return reset(*args, **kwargs)

    # Each module offers the functions of its `memory`, which call each other there.
    for module in (cuda, torch.get("accelerator")):
        for name in _RESETS:
            wrap([module, getattr(module, "memory", None)], name, noting)


def _require_own_gpu(own: str | None, report: Callable[..., None]) -> None:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if own is not None and visible not in (own, "", "-1"):
        refusal = Refusal(
            f"a run was given GPU {own}, but its command chose {'GPU ' + visible if visible else 'all of them'}",
            "runs that are made at once would then share a GPU",
            "leave out deepspeed's --num_gpus and --include, accelerate's gpu_ids and CUDA_VISIBLE_DEVICES; or --jobs",
        )
        refuse(refusal, report)
