"""Where a run computed, going by what the probe saw."""

from dataclasses import replace

from trainbisect.config.gpus import first_gpu
from trainbisect.runner.nvml import GpuWatch
from trainbisect.values.measurement import PEAK_GPU_MEMORY, Measurement, Observation
from trainbisect.values.metric import Failure
from trainbisect.values.probe_events import ProbeEvents


def with_device(run: Measurement, events: ProbeEvents, watch: GpuWatch, asked: str | None) -> Measurement:
    """Adds the device, its memory and whatever disturbed it. A run that missed the GPU it was to use has failed."""
    seen = events.of_kind("device")
    peaks = [(name, peak) for entry in seen for name, peak in entry["gpus"].items()]
    trained_on = [each["device"] for kind in ("training", "loop") for each in events.of_kind(kind) if each["device"]]
    is_declared = bool(run.device)  # a benchmark has checked its own
    device = run.device or next(iter(trained_on), "cuda" if peaks else "cpu" if seen else "")
    used = [name for name, _ in peaks] or ([] if device in ("cpu", "xla-cpu", "") else watch.names)
    memory = {PEAK_GPU_MEMORY: Observation(float(sum(peak for _, peak in peaks)))} if peaks else {}
    disturbances = watch.disturbances(used, run.seconds)
    run = replace(run, device=device, metrics=memory | dict(run.metrics), disturbances=disturbances)
    gpu, why = first_gpu(), _why_unusable(seen)
    if asked and device != asked:
        where = f"computed on {device}" if device else "was not seen to use torch"
        cause = f"a GPU was asked for, but the run {where}{why and f': {why}'}"
        advice = "check the script's own choice of device, and the torch build that `trainbisect doctor` shows"
        return replace(run, metrics={}, failure=Failure.unavailable(cause, advice))
    if gpu and why and device == "cpu" and not is_declared:
        note = f"The runs computed on the CPU, and not on the {gpu.name}: {why}. --device cuda makes that an error."
        return replace(run, notes=(*run.notes, note), missed_gpu=True)
    return run


def _why_unusable(seen: list[dict[str, object]]) -> str:
    gpu = first_gpu()
    if gpu is None:
        return "nvidia-smi shows no GPU"
    for entry in (each for each in seen if not each["usable"]):
        if entry["cuda"] is None:
            return f"torch {entry['torch']} was built without CUDA"
        return f"torch {entry['torch']}, for CUDA {entry['cuda']}, cannot use it with driver {gpu.driver_version}"
    return ""
