"""Reports checksums that differ between two runs which drew other random numbers, or drew them in another order."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import at_end
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.calls import RAISED, Calls
from trainbisect_probe.ranks import is_first_rank

_MOST_BATCHES = 64
_MOST_GENERATORS = 16  # of the script's own
_MOST_WEIGHTS, _ELEMENTS = 64, 8


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """A `shift` other than 0 changes every seed that the script sets."""
    if options["shift"]:
        importlib.import_module("trainbisect_probe.draws.seeds").shift_seeds(options["shift"])
    elif is_first_rank():
        _Draws(report).listen()


class _Draws:
    def __init__(self, report: Callable[..., None]) -> None:
        self._report, self._process = report, os.getpid()
        self._calls = Calls(lambda _error: None)
        # For each generator: its library, how to read its state, and the state that says nobody has used it.
        self._generators: list[tuple[str, Callable[[], object], object]] = []
        self._checksums: dict[str, int] = {}
        self._batches = 0

    def listen(self) -> None:
        once_imported("random", self._listen_to_python)
        once_imported("numpy.random", self._listen_to_numpy)
        once_imported("torch", self._listen_to_torch)
        at_end(self._tell)

    def _listen_to_python(self, random: dict[str, Any]) -> None:
        def seeded(args: Any, _named: Any, _result: Any) -> None:
            if args[1:] and args[1] is not None:
                self._keep("python", lambda: args[0].getstate()[1])

        self._generators.append(("python", lambda: random["getstate"]()[1], random["getstate"]()[1]))
        self._calls.listen(random["Random"], "seed", after=seeded)

    def _listen_to_numpy(self, numpy: dict[str, Any]) -> None:
        def state() -> object:
            _, keys, position, *_ = numpy["get_state"]()
            return keys.tolist(), position

        def made(args: Any, named: Any, generator: Any) -> None:
            if generator is not RAISED and any(each is not None for each in (*args, *named.values())):
                self._keep("numpy", lambda: generator.bit_generator.state)

        self._generators.append(("numpy", state, state()))
        if "default_rng" in numpy:
            numpy["default_rng"] = self._calls.listening(numpy["default_rng"], None, made)
            numpy["default_rng"].__module__ = "numpy.random"  # where pickle will look for it

    def _listen_to_torch(self, torch: dict[str, Any]) -> None:
        def state() -> object:
            cuda = torch["cuda"]
            return torch["get_rng_state"]().tolist(), cuda.is_initialized() and cuda.get_rng_state().tolist()

        if {"cuda", "optim", "get_rng_state"} <= torch.keys():
            self._generators.append(("torch", state, state()))
            self._calls.listen(torch["optim"].Optimizer, "__init__", after=self._optimizer_made)
            loaders = sys.modules.get("torch.utils.data.dataloader")
            self._calls.listen(getattr(loaders, "_BaseDataLoaderIter", object), "_next_index", after=self._ordered)

    def _keep(self, library: str, state: Callable[[], object]) -> None:
        if len(self._generators) < _MOST_GENERATORS:
            self._generators.append((library, state, None))

    def _optimizer_made(self, args: Any, _named: Any, result: Any) -> None:
        """The signs of a few weights show layers that were drawn in another order, and no change of scale or dtype."""
        if result is not RAISED and "weights" not in self._checksums:
            weights = [each for group in args[0].param_groups for each in group["params"]][:_MOST_WEIGHTS]
            plain = (each.data for each in weights if type(each.data) is sys.modules["torch"].Tensor)
            readable = (each for each in plain if each.device.type in ("cpu", "cuda") and each.is_contiguous())
            self._add("weights", [(each.view(-1)[:_ELEMENTS] > 0).tolist() for each in readable])

    def _ordered(self, _args: Any, _named: Any, indices: Any) -> None:
        if self._batches < _MOST_BATCHES and isinstance(indices, (int, list)):
            self._batches += 1
            for index in indices if isinstance(indices, list) else [indices]:
                self._add("order", index)

    def _add(self, name: str, value: object) -> None:
        self._checksums[name] = zlib.crc32(repr(value).encode(), self._checksums.get(name, 0))

    def _tell(self) -> None:
        if self._process == os.getpid():
            self._process = 0
            for library, state, unused in self._generators:
                with contextlib.suppress(Exception):
                    if (now := state()) != unused:
                        self._add(library, now)
            if self._checksums:
                self._report("draws", checksums=self._checksums)
