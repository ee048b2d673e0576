"""Reports the dtypes of the weights of a run's models, whether or not it ever calls one."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable
from typing import Any

import torch

from trainbisect_probe.behaviour.tensors import dtype_name
from trainbisect_probe.ending import at_end


class WeightDtypes:
    """Of each class of module, the largest counts, as it is when it is freed or the run ends."""

    def __init__(self, report: Callable[..., None]) -> None:
        self._report = report
        self._process = os.getpid()
        self._by_class: dict[str, dict[str, str]] = {}

    def install(self) -> None:
        torch.nn.Module.__del__ = lambda module: self._note(module)
        at_end(self._tell)

    def _note(self, module: Any) -> None:
        if not self._process:
            return
        with contextlib.suppress(Exception):  # it may be half made
            dtypes = {name: dtype_name(each.dtype) for name, each in module.named_parameters()}
            if len(dtypes) >= max(1, len(self._by_class.get(type(module).__name__, ()))):
                self._by_class[type(module).__name__] = dtypes

    def _tell(self) -> None:
        if self._process == os.getpid():
            for each in gc.get_objects():
                if issubclass(type(each), torch.nn.Module):  # isinstance would wake lazy objects
                    self._note(each)
            self._report("weights", dtypes=self._by_class)
        self._process = 0
