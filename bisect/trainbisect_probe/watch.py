"""Reads the tool's request and starts what it asks for. Events go back as one JSON object a line."""

from __future__ import annotations

import importlib
import json
import os
from functools import partial

from trainbisect_probe import imports, inputs, memory
from trainbisect_probe.isolation.entering import adapt_python
from trainbisect_probe.isolation.laying import redirect_imports
from trainbisect_probe.isolation.view import MOUNTS, View
from trainbisect_probe.raw_files import write_at_once

SCHEMA = 1


def start() -> None:
    try:
        with open(os.environ["TRAINBISECT_PROBE"], encoding="utf-8") as file:
            request = json.load(file)
    except (KeyError, OSError):
        return
    adapt_python(view := View(**request["view"]))
    report = partial(_report, request["events"])
    if view.protection != MOUNTS:
        importlib.import_module("trainbisect_probe.isolation.stale_reads").start(report)
        redirect_imports(view)
    memory.watch(report)
    imports.pin(request["packages"], request["roots"], request["bytecode"], report)
    imports.withhold(request["absent"])
    if request["user_folders"]:
        inputs.watch(request["user_folders"], request["ignored_folders"], request["system_folders"], view.copy, report)
    if request["uncommitted"]:
        inputs.watch_for(request["uncommitted"], view.copy, report)
    for name, options in request["watchers"].items():
        importlib.import_module(f"trainbisect_probe.{name}").start(options, report)


def _report(path: str, kind: str, /, **fields: object) -> None:
    line = json.dumps({"schema": SCHEMA, "kind": kind, "pid": os.getpid(), **fields})
    write_at_once(path, line + "\n", os.O_APPEND)
