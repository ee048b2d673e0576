"""Records one step with torch.profiler, and the line that called each operator, which its own stacks leave out."""

from __future__ import annotations

import contextlib
import sys
import warnings
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from trainbisect_probe.loops.calls import has_compiled

# Past this, the trace would take gigabytes. It may also be an evaluation that follows the only step.
_MOST_CALLS = 200_000


class OperatorProfile(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[tuple[str, tuple[tuple[str, str, int], ...]], int] = {}
        self._calls = 0
        self._on_gpu = torch.cuda.is_initialized()
        # A mode would have compiled code compiled again. There, torch's stacks name the functions but not the lines.
        self._marks_lines = not has_compiled()
        self._recording, self._marking = contextlib.ExitStack(), contextlib.ExitStack()
        self._profiler: Any = None

    def begin(self) -> None:
        if torch.autograd._profiler_enabled():
            raise RuntimeError("the script runs a profiler of its own")
        kinds = torch.profiler.ProfilerActivity
        activities = [kinds.CPU, *[kinds.CUDA] * self._on_gpu]
        self._wait_for_gpu()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            profiler = torch.profiler.profile(activities=activities, with_stack=not self._marks_lines)
            self._profiler = self._recording.enter_context(profiler)
        self._recording.callback(self._wait_for_gpu)
        self._recording.enter_context(torch.profiler.record_function("ProfilerStep#1"))
        if self._marks_lines:
            self._marking.enter_context(self)

    def end(self) -> None:
        self._marking.close()
        self._recording.close()

    def save(self, file: str) -> list[Any]:
        """Returns, for each mark in the trace, its module's class and its frames."""
        if self._calls > _MOST_CALLS:
            raise RuntimeError(f"a step makes over {_MOST_CALLS:,} calls of torch")
        self._profiler.export_chrome_trace(file)
        return list(self._numbers)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "__get__" or self._calls > _MOST_CALLS:  # such as `shape`
            return func(*args, **(kwargs or {}))
        self._calls += 1
        if self._calls > _MOST_CALLS:
            self._recording.close()
        number = self._numbers.setdefault(_stack_from(sys._getframe(1)), len(self._numbers))
        with torch.profiler.record_function(f"trainbisect#{number}"):
            return func(*args, **(kwargs or {}))

    def _wait_for_gpu(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()


def _stack_from(frame: FrameType | None) -> tuple[str, tuple[tuple[str, str, int], ...]]:
    module, frames = "", []
    while frame is not None:
        code = frame.f_code
        if not module and code.co_name == "_call_impl":
            module = type(frame.f_locals.get("self")).__name__
        frames.append((code.co_filename, code.co_name, frame.f_lineno or 0))
        frame = frame.f_back
    return module, tuple(reversed(frames))
