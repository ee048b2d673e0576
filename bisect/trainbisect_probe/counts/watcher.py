"""Turns a run into one that only counts: it reports the counts of the second step, and ends there."""

from __future__ import annotations

import gc
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from trainbisect_probe.counts import names
from trainbisect_probe.ending import at_end, end_now
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.ranks import is_first_rank
from trainbisect_probe.steps.progress import ProgressFile

_OLDEST_TORCH = (2, 1)


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """`gpu` is the one to pretend, or None for the real device."""
    if not is_first_rank():
        if options["gpu"]:  # the first stands for them all
            os._exit(0)
        return
    once_imported("torch", _CountedRun(options, report).begin)


class _CountedRun:
    def __init__(self, options: Mapping[str, Any], report: Callable[..., None]) -> None:
        self._options, self._report = options, report
        self._assumed: dict[str, None] = {}
        self._process: int | None = None  # the one that has counts to report, which a forked child has not

    def begin(self, torch: dict[str, Any]) -> None:
        version = str(torch.get("__version__", "0"))
        if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST_TORCH:
            self._refuse(f"counts need torch 2.1 or later, and this is {version}", "--with 'torch>=2.1'")
        from trainbisect_probe.counts.compilation import FirstForward, run_eagerly
        from trainbisect_probe.counts.counter import OperatorCounter
        from trainbisect_probe.counts.device import RealDevice
        from trainbisect_probe.counts.seeds import fix_draws
        from trainbisect_probe.counts.step import SecondStep

        options, device = self._options, RealDevice()
        fix_draws()
        run_eagerly(self._assumed.setdefault)
        if options["gpu"]:
            gc.disable()  # the estimate covers the whole run, and must not depend on when a cycle is collected
            pretend = importlib.import_module("trainbisect_probe.meta.device").pretend
            device = pretend(options["gpu"], self._assumed.setdefault, self._refuse)
        self._process = os.getpid()
        self._forward = FirstForward() if options["graph_breaks"] else None
        self._counter = OperatorCounter(device, options["by_line"], whole_peak=bool(options["gpu"]))
        self._step = SecondStep(self._counter, self._end, self._fail)
        at_end(self._tell)

    def _tell(self, is_steady: bool = False) -> None:
        if self._process != os.getpid():
            return
        self._process = None
        self._step.close()
        counts, lines = self._counter.totals(), self._counter.by_stack() if self._options["by_line"] else {}
        if self._forward and (breaks := self._forward.graph_breaks()) is not None:
            counts[names.GRAPH_BREAKS] = breaks
        self._report(
            "counts",
            counts=counts,
            steps=self._step.steps,
            is_steady=is_steady,
            on_gpu=self._counter.uses_gpu,
            assumed=list(self._assumed),
            lines=[(stack, +its) for stack, its in lines.items() if +its],
        )

    def _end(self) -> NoReturn:
        self._tell(is_steady=True)
        self._leave()

    def _fail(self, error: str) -> NoReturn:
        self._refuse(f"the step could not be counted: {error}", "another version of torch, with --with")

    def _refuse(self, cause: str, next_step: str) -> NoReturn:
        self._report("uncounted", cause=cause, next_step=next_step)
        self._process = None
        self._leave()

    def _leave(self) -> NoReturn:
        end_now(ProgressFile(self._options["progress"]).wait_to_be_ended)
