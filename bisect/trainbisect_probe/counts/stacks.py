"""Which Python code called an operator. For the backward pass, that is the code of the forward pass that led to it."""

from __future__ import annotations

import os
import sys
from typing import Any, Tuple

import torch

Stack = Tuple[Tuple[str, str, int], ...]  # each frame's file, function and line, the outermost first
_TORCH, _PROBE = os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep
TORCH_AND_PROBE = (_TORCH, _PROBE)
# What lies between a line of Python and the operator that it calls.
DISPATCHING = (_PROBE, *(_TORCH + name for name in ("_tensor.py", "_ops.py", "overrides.py", "utils/_device.py")))


class Stacks:
    def __init__(self) -> None:
        self._of_nodes: dict[int, Stack] = {}  # by the number that autograd gave each

    def current(self) -> Stack:
        node = torch._C._current_autograd_node()
        # With gradients on, checkpointing is repeating a part of the forward pass.
        if hasattr(node, "_sequence_nr") and not torch.is_grad_enabled():
            return self._of_nodes.get(node._sequence_nr()) or calling_stack()
        stack = calling_stack()
        self._of_nodes.setdefault(torch._C._autograd._get_sequence_nr() - 1, stack)
        return stack


def calling_stack(passed_over: tuple[str, ...] = TORCH_AND_PROBE) -> Stack:
    """Without the frames of the files that begin so."""
    frames = []
    frame: Any = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(passed_over):
            frames.append((code.co_filename, code.co_name, frame.f_lineno or 0))
        frame = frame.f_back
    return tuple(reversed(frames))
