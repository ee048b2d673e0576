"""The two index files of an asv results folder: benchmarks.json, and each machine's machine.json."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from trainbisect.base.atomic import write_file
from trainbisect.base.errors import CorruptError, SetupError, UnreadableError
from trainbisect.store.asv import result_file
from trainbisect.store.asv.reader import read_benchmarks
from trainbisect.store.json_files import read_object, read_versioned
from trainbisect.values.measurement import Machine
from trainbisect.values.results import AsvBenchmark

T = TypeVar("T")


def machine_params(machine: Machine) -> dict[str, str]:
    sizes = {"num_cpu": str(machine.cores), "ram": str(machine.memory_bytes // 1024)}  # asv's ram is in kB
    return {"machine": machine.name, "os": machine.os, "arch": machine.arch, "cpu": machine.cpu, **sizes}


def machine_index(folder: Path, machine: Machine) -> dict[str, Any]:
    return _read_index(folder / machine.name / "machine.json", _checked_machine)


def describe_machine(folder: Path, machine: Machine) -> None:
    gpu = {"gpu": machine.gpu, "gpu_driver": machine.gpu_driver} if machine.gpu else {}
    index = {**machine_index(folder, machine), **machine_params(machine), **gpu, "version": 1}
    _write_index(folder / machine.name / "machine.json", index)


def benchmark_index(folder: Path) -> dict[str, AsvBenchmark]:
    return _read_index(folder / "benchmarks.json", _checked_benchmarks)


def describe_benchmarks(folder: Path, benchmarks: Sequence[AsvBenchmark], axes: list[list[str]]) -> None:
    path = folder / "benchmarks.json"
    index = read_object(path) if benchmark_index(folder) else {}
    for benchmark in benchmarks:
        old = index.get(benchmark.name, {})
        kept = old.get("params", []) if old.get("version") == benchmark.version else []
        index[benchmark.name] = {
            "code": "",
            **old,
            "name": benchmark.name,
            "version": benchmark.version,
            "type": benchmark.type,
            "unit": benchmark.unit,
            "better": benchmark.better.value,
            "noisy": benchmark.noisy,
            "param_names": benchmark.param_names,
            "params": result_file.merged_axes(axes, kept),
        }
    _write_index(path, {**index, "version": result_file.VERSION})


def _checked_benchmarks(path: Path) -> dict[str, AsvBenchmark]:
    """Stricter than for reading, since a table of scores may have a "version" and a "name" too."""
    benchmarks, document = read_benchmarks(path), read_object(path)
    if any("param_names" not in document[name] for name in benchmarks):
        raise CorruptError('an entry has no "param_names"')
    return benchmarks


def _checked_machine(path: Path) -> dict[str, Any]:
    document = read_versioned(path, "version", 1)
    if "machine" not in document:
        raise CorruptError('no "machine"')
    return document


def _read_index(path: Path, read: Callable[[Path], dict[str, T]]) -> dict[str, T]:
    """Any project may have a file of this name, so one that is not asv's is never taken for a damaged one of ours."""
    try:
        return read(path) if os.path.lexists(path) else {}
    except UnreadableError as error:
        raise SetupError(
            f"{path} is not an asv index that trainbisect can add to, and is left as it is",
            str(error),
            next_step="--results with another folder; or, if it is a damaged index of asv's, restore or delete it",
        ) from error


def _write_index(path: Path, content: dict[str, Any]) -> None:
    write_file(path, json.dumps(content, indent=4, sort_keys=True) + "\n")
