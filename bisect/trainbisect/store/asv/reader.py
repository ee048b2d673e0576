"""Reads any project's asv results. A file that cannot be read is named and skipped."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from trainbisect.base.codec import decode
from trainbisect.base.errors import UnreadableError
from trainbisect.store.asv import result_file
from trainbisect.store.asv.side_file import load_side, side_path
from trainbisect.store.json_files import read_object, read_versioned
from trainbisect.values.results import AsvBenchmark, ResultFile, ResultSet, Unreadable

T = TypeVar("T")


def read_results(folder: Path) -> ResultSet:
    unreadable = []

    def attempt(read: Callable[[Path], T], path: Path, named: Path | None = None) -> T | None:
        try:
            return read(path)
        except UnreadableError as error:
            unreadable.append(Unreadable(str((named or path).relative_to(folder)), str(error)))
            return None

    def read_result(path: Path) -> ResultFile:
        document, side = result_file.load_document(path), attempt(load_side, path, side_path(path))
        return result_file.parse(document, side, is_commit=path.suffix != result_file.OF_A_RELEASE)

    files, machines = [], {}
    for path in sorted([*folder.glob("*/*.json"), *folder.glob(f"*/*{result_file.OF_A_RELEASE}")]):
        if path.parent.name.startswith(".") or path.name == "benchmarks.json":
            continue
        if path.name != "machine.json":
            files.append(attempt(read_result, path))
        elif machine := attempt(read_object, path):
            facts = {key: str(value) for key, value in machine.items() if key not in ("machine", "version") and value}
            machines[str(machine.get("machine", path.parent.name))] = facts
    index = folder / "benchmarks.json"
    benchmarks = attempt(read_benchmarks, index) if index.exists() else None
    return ResultSet(tuple(filter(None, files)), benchmarks or {}, machines, tuple(unreadable))


def read_benchmarks(path: Path) -> dict[str, AsvBenchmark]:
    document = read_versioned(path, "version", result_file.VERSION)
    return {name: decode(AsvBenchmark, entry) for name, entry in document.items() if name != "version"}
