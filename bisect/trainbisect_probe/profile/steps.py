"""Follows a profiled run's steps: the updates of its first optimizer, or its backward passes where it has none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.calls import RAISED, Calls
from trainbisect_probe.loops.optimizers import Optimizers, UpdateListener


class ProfiledSteps(UpdateListener):
    def __init__(self, ended: Callable[[Any], None], failed: Callable[[str], None]) -> None:
        """`ended` is told after each step whether it was skipped, as `update_ended` is."""
        self._ended = ended
        self._depth = 0
        self._has_optimizer = False
        self._first: object = None  # the first parameter that was updated
        self._is_first = False
        calls = Calls(failed)
        Optimizers(calls, self)
        # The method and not autograd's function, inside which a mode of torch cannot be entered or left.
        passes = ("backward", self._pass_began, self._pass_ended)
        once_imported("torch", lambda torch: calls.listen(torch.get("Tensor", object), *passes))

    def optimizer_made(self) -> None:
        self._has_optimizer = True

    def update_began(self, optimizer: Any, parameter: Any) -> None:
        self._first = parameter if self._first is None else self._first
        self._is_first = parameter is self._first

    def update_ended(self, scale: Any, skipped: Any) -> None:
        if self._is_first:
            self._ended(skipped)

    def _pass_began(self, _args: Any, _named: Any) -> None:
        self._depth += 1

    def _pass_ended(self, _args: Any, _named: Any, result: Any) -> None:
        self._depth -= 1
        if not (self._depth or self._has_optimizer or result is RAISED):
            self._ended(False)


def keep_backward_in_thread() -> None:
    """On a GPU the backward pass has a thread of its own, with no Python frames, while its caller waits for it."""

    def keep(autograd: dict[str, Any]) -> None:
        if "set_multithreading_enabled" in autograd:  # from torch 2.0
            autograd["set_multithreading_enabled"](False)

    once_imported("torch", lambda torch: keep(vars(torch.get("autograd", object))))
