"""Starts the probe in every Python process of a measurement: this folder is on their PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def _load(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec is not None and spec.loader is not None:
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # By location: the folder that holds the probe also holds the tool's dependencies, which must stay out of reach.
    _load(importlib.machinery.PathFinder.find_spec("trainbisect_probe", [os.path.dirname(os.path.dirname(here))]))
    from trainbisect_probe import watch

    watch.start()
    _load(importlib.machinery.PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != here]))


if sys.version_info >= (3, 8):  # noqa: UP036 - a launcher may start any Python
    _start()
