"""Reports the stacks whose allocations were alive at the peak: from memray on the host, and from torch on a GPU."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from trainbisect_probe.ending import at_end, end_all_ranks
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.profile.steps import ProfiledSteps, keep_backward_in_thread
from trainbisect_probe.ranks import is_first_rank

_FEWEST_BYTES = 2**14  # of a stack that is reported: an import makes tens of thousands of smaller ones


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    if not is_first_rank():
        return

    steps = itertools.count(1)

    def step_ended(skipped: Any) -> None:
        if options["most_steps"] and not skipped and next(steps) >= options["most_steps"]:
            report("ended")
            end_all_ranks()

    ProfiledSteps(step_ended, lambda _error: None)
    keep_backward_in_thread()
    if options["gpu"]:
        once_imported("torch", lambda torch: torch["cuda"]._lazy_call(lambda: _watch_gpu(torch["cuda"].memory, report)))
    if options["memray"]:
        _watch_host(options["memray"], os.path.join(options["folder"], f"memory-{os.getpid()}"), report)


@contextlib.contextmanager
def _faults_reported(device: str, report: Callable[..., None]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it would pass for a crash of the revision
        report("allocations_fault", device=device, error=f"{type(error).__name__}: {error}")


def _watch_host(installed: str, file: str, report: Callable[..., None]) -> None:
    def tell() -> None:
        if process == os.getpid():
            with _faults_reported("host", report):
                tracker.__exit__(None, None, None)
                records = memray.FileReader(file).get_high_watermark_allocation_records(merge_threads=True)
                stacks = [
                    (each.size, [(path, name, line) for name, path, line in reversed(each.stack_trace())])
                    for each in records
                    if each.size >= _FEWEST_BYTES
                ]
                report("allocations", device="host", stacks=stacks)

    process = os.getpid()
    with _faults_reported("host", report):
        sys.path.append(installed)
        memray = importlib.import_module("memray")
        tracker = memray.Tracker(file, file_format=memray.FileFormat.AGGREGATED_ALLOCATIONS)
        # From the stacks of the thread that starts it, memray cuts as many frames as that thread had at the time.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(tracker.__enter__).result()
        at_end(tell)


def _watch_gpu(memory: Any, report: Callable[..., None]) -> None:
    def tell() -> None:
        with _faults_reported("gpu", report):
            alive = max(map(_alive_at_peak, memory._snapshot()["device_traces"]), key=_size)
            stacks = [
                (each["size"], [(at["filename"], at["name"], at["line"]) for at in reversed(each["frames"])])
                for each in alive
            ]
            report("allocations", device="gpu", stacks=stacks)

    with _faults_reported("gpu", report):
        memory._record_memory_history("all", context="alloc", stacks="python")
        at_end(tell)


def _alive_at_peak(trace: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    signs = {"alloc": 1, "free_requested": -1}
    events = [each for each in trace if each["action"] in signs]
    total = peak = count = 0
    for number, each in enumerate(events, 1):
        total += signs[each["action"]] * each["size"]
        if total > peak:
            peak, count = total, number
    last = {each["addr"]: each for each in events[:count]}
    return [each for each in last.values() if each["action"] == "alloc"]


def _size(allocations: Sequence[Mapping[str, Any]]) -> int:
    return sum(each["size"] for each in allocations)
