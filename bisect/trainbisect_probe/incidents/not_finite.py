"""Finds the operators that turn finite values into NaN or infinity. It needs no module and no training step."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.ranks import is_first_rank


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """The run is ended after `most_operators`, if that is given, or once a NaN has spread."""
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # the operators inside a compiled graph cannot be seen

    def watch(_torch: object) -> None:
        try:
            from trainbisect_probe.incidents.origins import OriginTracker
        except ImportError:  # torch before 1.13
            return
        OriginTracker(options["most_operators"], report).__enter__()

    if is_first_rank():
        once_imported("torch", watch)
