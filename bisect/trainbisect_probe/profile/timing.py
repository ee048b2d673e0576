"""Samples a run from its start, records the operators of its second step, and ends it when enough steps are seen."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end, end_all_ranks
from trainbisect_probe.memory import peak_bytes
from trainbisect_probe.profile.sampler import Sampler
from trainbisect_probe.profile.steps import ProfiledSteps, keep_backward_in_thread
from trainbisect_probe.ranks import is_first_rank

# The first step warms up, and torch's profiler slows the second. The samples of the later ones are compared.
_PROFILED_STEP = 2
_MOST_SKIPPED = 30  # a scaler skips the first steps until its factor fits, and those lack the optimizer's work
_FEWEST_STEPS = 4
_ENOUGH_SECONDS = 3.0  # of those later steps: 600 samples, which show a change of a twentieth


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    sampler = Sampler(options["sampler"], options["folder"], report)
    if sampler.start():
        limit = threading.Timer(options["most_seconds"], _end, [report])
        limit.daemon = True
        limit.start()
    if is_first_rank():
        keep_backward_in_thread()
        _StepProfile(options["folder"], options["most_steps"], report)
        os.register_at_fork(after_in_child=lambda: report("sampled"))
        report("sampled")
    at_end(sampler.stop)


class _StepProfile:
    def __init__(self, folder: str, most_steps: int, report: Callable[..., None]) -> None:
        self._file = os.path.join(folder, f"operators-{os.getpid()}.json")
        self._most_steps = most_steps
        self._report = report
        self._operators: Any = None
        self._steady_since = 0.0
        self._steps = self._skipped = 0
        ProfiledSteps(self._step_ended, lambda error: report("operators_fault", error=error))
        at_end(self._run_ended)

    def _step_ended(self, skipped: Any) -> None:
        if self._steps < _PROFILED_STEP and self._skipped < _MOST_SKIPPED and skipped:
            self._skipped += 1
            if self._operators is not None:
                self._optionally(self._begin_operators)
            return
        self._steps = number = self._steps + 1
        if number <= _PROFILED_STEP:
            self._optionally(self._begin_operators if number < _PROFILED_STEP else self._end_operators)
            self._steady_since = time.monotonic()
        self._report("progress", step=number, **_so_far())
        is_enough = number >= _FEWEST_STEPS and time.monotonic() - self._steady_since > _ENOUGH_SECONDS
        if is_enough or number >= self._most_steps:
            _end(self._report)

    def _optionally(self, act: Callable[[], None]) -> None:
        try:
            act()
        except Exception as error:  # the samples are still of use
            self._report("operators_fault", error=str(error))

    def _begin_operators(self) -> None:
        from trainbisect_probe.profile.operators import OperatorProfile

        earlier, self._operators = self._operators, None
        if earlier is not None:
            earlier.end()
        operators = OperatorProfile()
        try:
            operators.begin()
        except Exception:
            operators.end()
            raise
        self._operators = operators

    def _end_operators(self) -> None:
        operators, self._operators = self._operators, None
        if operators is not None:
            operators.end()
            self._report("operators", file=self._file, marks=operators.save(self._file))

    def _run_ended(self) -> None:
        self._report("progress", step=None, **_so_far())
        if self._operators is not None:  # torch may crash at exit with a profiler running
            self._operators.end()


def _end(report: Callable[..., None]) -> None:
    report("ended")
    end_all_ranks()


def _so_far() -> dict[str, float]:
    cuda = sys.modules.get("torch.cuda")
    compiler = sys.modules.get("torch._dynamo.utils")
    compiled = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", {})  # from torch 2.1
    return {
        "time": time.monotonic(),
        "host_bytes": peak_bytes(),
        "gpu_bytes": cuda.max_memory_allocated() if cuda and cuda.is_initialized() else 0,
        "graph_breaks": sum(getattr(compiler, "counters", {}).get("graph_break", {}).values()),
        "graphs": getattr(compiler, "counters", {}).get("stats", {}).get("unique_graphs", 0),
        "recompilations": sum(times - 1 for times in compiled.values()),
    }
