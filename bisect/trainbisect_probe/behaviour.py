"""Watches how a script's model behaves in its first few passes, then ends the run. It needs no help from the script."""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trainbisect_probe.import_hooks import around_import


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """`folder` is shared by the runs that are compared. The one that `leads` leaves its weights and inputs there."""
    # A compiled model has no modules left to watch.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    random.seed(0)

    def watch() -> None:
        from trainbisect_probe.behaviour_passes import Watcher

        Watcher(options["folder"], options["run"], options["leads"], report).install()

    @contextlib.contextmanager
    def then_watch(name: str) -> Iterator[None]:
        yield
        watch()

    if "torch" in sys.modules:
        watch()
    else:
        around_import(["torch"], then_watch)
