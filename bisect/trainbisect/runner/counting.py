"""Starts and reads a run that only counts, whatever its workload."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainbisect.values.counts import COUNTS, GRAPH_BREAKS, META, NOT_MEASURED
from trainbisect.values.measurement import Measurement, Observation
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.probe_events import PROGRESS_FILE, ProbeEvents
from trainbisect.values.workload import Launch, Workload
from trainbisect_probe.meta.gpus import GPUS

_FOLLOW_STEPS = ("steps.watcher", "steps.progress", "steps.turns")  # their own operators would be counted
# transformers would otherwise fetch compiled kernels for the GPU.
_PRETENDING = {"CUDA_VISIBLE_DEVICES": "", "USE_HUB_KERNELS": "0"}


def counting_launch(launch: Launch, workload: Workload, scratch: Path) -> Launch:
    if (counting := workload.counting) is None:
        return launch
    options = {**vars(counting), "graph_breaks": GRAPH_BREAKS in workload.wanted, "progress": scratch / PROGRESS_FILE}
    watchers = {name: its for name, its in launch.watchers.items() if name not in _FOLLOW_STEPS}
    variables = launch.variables | (_PRETENDING if counting.gpu else {})
    return replace(launch, watchers={**watchers, "counts.watcher": options}, variables=variables)


def counted_process(events: ProbeEvents) -> dict[str, Any] | None:
    """A command may start several that use torch, such as a launcher, or a script that prepares the data."""
    reports = (each for each in events.of_kind("counts") if each["counts"]["operators"])
    return max(reports, key=lambda each: (each["steps"], each["counts"]["operators"]), default=None)


def read_counts(blank: Measurement, gpu: str | None, events: ProbeEvents) -> Measurement:
    for refusal in events.of_kind("uncounted"):
        return replace(blank, failure=Failure.unavailable(refusal["cause"], refusal["next_step"]))
    report = counted_process(events)
    if report is None:
        failure = Failure.unavailable("the run called no operator of PyTorch", "a command that trains a model")
    elif report["steps"] and not report["is_steady"]:
        failure = Failure.unavailable("the training ended before its second step", "let it make two steps or more")
    elif gpu in GPUS and not report["on_gpu"]:
        advice = "have the script train on cuda, or add --gpu none"
        failure = Failure.unavailable("the run put nothing on the pretended GPU", advice)
    else:
        origin = "a separate short run, in its second step" if report["steps"] else "all of a separate run"
        metrics = {name: Observation(float(value), origin=origin) for name, value in report["counts"].items()}
        device = META if gpu else "cuda" if report["on_gpu"] else "cpu"
        return replace(blank, metrics=metrics, device=device, notes=tuple(_notes(report, gpu)))
    return replace(blank, failure=failure)


def without_blame(failure: Failure) -> Failure:
    """Counting changes how a script runs, so the fault may be ours and not the revision's."""
    if not failure.is_evidence:
        return failure
    advice = "raise --timeout" if failure.kind is FailureKind.TIMEOUT else "check that it runs on a real device"
    unavailable = Failure.unavailable(f"the run that counts failed with {failure.text}", advice)
    return replace(unavailable, detail=failure.detail, dependency_involved=failure.dependency_involved)


def with_wanted_counts(run: Measurement, workload: Workload, make: Callable[[Workload], Measurement]) -> Measurement:
    """Where counts are wanted beside other metrics, `make` adds a run for them."""
    missing = [name for name in workload.wanted if name in COUNTS and not run.has(name)]
    if run.failure or workload.counting or not missing or (counting := workload.counted()) is None:
        return run
    counts = make(counting)
    if counts.failure:
        return replace(run, failure=counts.failure)
    metrics = {name: counts.metrics[name] for name in missing if counts.has(name)}
    return replace(run, metrics={**run.metrics, **metrics}, notes=(*run.notes, *counts.notes))


def _notes(report: dict[str, Any], gpu: str | None) -> Iterator[str]:
    if gpu:
        pretended = f"an {GPUS[gpu].name}" if gpu in GPUS else "a CPU"
        yield f"These are {NOT_MEASURED}. The script ran as if on {pretended}, with weights that hold no data."
    if not report["steps"]:
        yield "No optimizer made a step, so the counts are of the whole run."
    yield from (f"Assumed: {each}." for each in report["assumed"])
