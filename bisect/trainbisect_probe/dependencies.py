"""Notes which dependencies a run imported, and the settings that they read as they load, for warm starts."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Mapping

from trainbisect_probe.ending import at_end

SCHEMA = 1
_SETTINGS = (
    "OMP_",
    "MKL_",
    "OPENBLAS_",
    "CUDA_",
    "PJRT_",
    "XLA_",
    "TORCH_",
    "USE_",
    "CPU_NUM",
    "GPU_NUM",
    "TOKENIZERS_",
)


def start(options: Mapping[str, str], report: Callable[..., None]) -> None:
    inherited = dict(os.environ)
    pid = os.getpid()

    def note() -> None:
        if os.getpid() != pid or os.getppid() != int(options["parent"]):  # only the command's own process
            return
        installed = [name for name, module in list(sys.modules.items()) if "-packages" in _file_of(module)]
        settings = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_SETTINGS) and inherited.get(name) != value
        }
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(options["path"]), exist_ok=True)
            with open(f"{options['path']}.{pid}", "w", encoding="utf-8") as file:
                json.dump({"schema": SCHEMA, "modules": installed, "settings": settings}, file)
            os.replace(file.name, options["path"])

    at_end(note)


def _file_of(module: object) -> str:
    # Not getattr, which makes a lazy module load.
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__") or "")
    except AttributeError:
        return ""
