"""One process of a run: it loads the benchmark, and either fills its cache or measures it. The answer is JSON."""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import math
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from typing import Any

from trainbisect_probe import imports
from trainbisect_probe.asv_suite.parameters import UnknownParameter, choose

SCHEMA = 1
STAGES = ("first", "with-cache")  # a benchmark without setup_cache is measured in the first
_CACHE = "cache.pickle"  # asv's name for it


def perform(request: dict[str, Any], stage: str) -> None:
    _load_runner(request["runner"])
    _write(request, _outcome(request, stage))


def _outcome(request: dict[str, Any], stage: str) -> dict[str, Any]:
    from asv_runner._aux import update_sys_path
    from asv_runner.benchmarks.mark import SkipNotImplemented
    from asv_runner.discovery import get_benchmark_from_name

    suite = request["suite"]
    imports.unpin(os.path.basename(suite))
    update_sys_path(suite)
    # For a name that it cannot find, asv imports every module of the suite, and any of those may fail or download.
    function = _function(suite, request["module"], request["attributes"])
    if function is None:
        return {"missing": True}
    if getattr(function, "skip_benchmark", False):
        return {"skipped": True}
    benchmark = get_benchmark_from_name(suite, request["place"])
    try:
        index, params = choose(benchmark.param_names, benchmark.params, request["params"])
    except UnknownParameter as error:
        return {"unknown": error.name, "choices": list(zip(benchmark.param_names, benchmark.params))}
    known = {"params": params, "choices": list(zip(benchmark.param_names, benchmark.params)), "unit": benchmark.unit}
    limit = benchmark.timeout or request["timeout"]
    try:
        if benchmark.setup_cache_key is not None and stage == STAGES[0]:
            with _time_limit(request, benchmark.setup_cache_timeout or limit), open(_CACHE, "wb") as output:
                pickle.dump(benchmark.do_setup_cache(), output)
            return {"cached": True}
        benchmark.set_param_idx(index)
        with _time_limit(request, limit):
            return {**known, **_measure(benchmark)}
    except SkipNotImplemented:
        return {**known, "skipped": True}


def _measure(benchmark: Any) -> dict[str, Any]:
    """The steps of asv's `run` command, whose own answer is the same for a skipped benchmark as for a NaN."""
    if benchmark.setup_cache_key is not None:
        with open(_CACHE, "rb") as file:
            benchmark.set_cache(pickle.load(file))
    if benchmark.do_setup():
        with contextlib.suppress(Exception):  # it may look for what the setup never made
            benchmark.do_teardown()
        return {"skipped": True}
    try:
        result = benchmark.do_run()
    finally:
        benchmark.do_teardown()
    samples = result["samples"] if isinstance(result, dict) and "samples" in result else [result]
    return {"samples": [_number(sample) for sample in samples]}


def _number(sample: Any) -> float:
    if not hasattr(sample, "__float__"):
        raise TypeError(f"the benchmark returned {type(sample).__name__}, and not a number")
    if math.isnan(sample):  # asv stores no value for it, and two of them must not pass for "no change"
        raise ValueError("the benchmark returned NaN")
    return float(sample)


def _function(suite: str, module: str, attributes: list[str]) -> object:
    found: object = importlib.import_module(".".join(filter(None, [os.path.basename(suite), module])))
    for name in attributes:
        found = getattr(found, name, None)
    return found if callable(found) else None


@contextlib.contextmanager
def _time_limit(request: dict[str, Any], seconds: float) -> Iterator[None]:
    """The alarm has no handler, so it also ends compiled code. The limit is noted beforehand, for the report."""
    _write(request, {"limit": seconds})
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 2**30))  # a suite may say float("inf")
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _load_runner(folder: str) -> None:
    """The tool's own copy, whatever the environment has, so that every revision is timed in one way."""
    spec = importlib.machinery.PathFinder.find_spec("asv_runner", [folder])
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _write(request: dict[str, Any], answer: dict[str, Any]) -> None:
    text = json.dumps({"schema": SCHEMA, **answer}, default=str)
    with open(request["answer"], "w", encoding="utf-8") as file:
        file.write(text)
