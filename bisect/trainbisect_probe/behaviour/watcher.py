"""Watches how a script's model behaves in its first few passes, then ends the run. It needs no help from the script."""

from __future__ import annotations

import os
import random
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.ranks import is_first_rank


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """The runs that are compared share `folder`. The first, which `leads`, saves its weights and inputs there."""
    # A compiled model has no modules left to watch.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    random.seed(0)

    def watch(_torch: object) -> None:
        from trainbisect_probe.behaviour.passes import PassWatcher
        from trainbisect_probe.behaviour.weights import WeightDtypes

        if is_first_rank():
            WeightDtypes(report).install()
        PassWatcher(options["folder"], options["run"], options["leads"], report).install()

    once_imported("torch", watch)
