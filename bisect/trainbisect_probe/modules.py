"""Reports the top-level modules that a process has imported by its end."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping

from trainbisect_probe.ending import at_end


def start(options: Mapping[str, object], report: Callable[..., None]) -> None:
    at_end(lambda: report("modules", names=sorted({name.partition(".")[0] for name in list(sys.modules)})))
