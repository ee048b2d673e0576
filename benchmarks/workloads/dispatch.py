"""Hands a request to its benchmark: NAME.toml declares one, and the module NAME has its `run`."""

from __future__ import annotations

import gc
import importlib
from pathlib import Path

from . import process
from .protocol import Answer, Request, Unavailable


def serve(request_file: str) -> None:
    request = Request.read(Path(request_file))
    try:
        answer = _run(request)
    except Unavailable as reason:
        answer = Answer(unavailable=str(reason))
    except BaseException:
        # Extensions report frozen objects as leaks at exit, which would bury the traceback.
        gc.unfreeze()
        raise
    answer.write(request.answer)
    # Otherwise the interpreter walks all of torch's objects several times on its way out.
    gc.freeze()


def _run(request: Request) -> Answer:
    declared = sorted(path.stem for path in Path(__file__).parent.glob("*.toml"))
    if request.benchmark not in declared:
        raise Unavailable(f"no benchmark is named {request.benchmark!r}", next_step=f"try {', '.join(declared)}")
    process.prepare(request)
    # Imports make hundreds of thousands of lasting objects. Collecting among them slows the start, and would
    # later put pauses into timed steps.
    gc.disable()
    try:
        importlib.import_module(".devices", __package__).require(request)
        benchmark = importlib.import_module("." + request.benchmark.replace("-", "_"), __package__)
    finally:
        gc.freeze()
        gc.enable()
    answer: Answer = benchmark.run(request)
    return answer
