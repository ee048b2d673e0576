"""Adds measurements to an asv results folder, so that stock asv reads them."""

import json
import math
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from asv.results import get_filename
from asv_runner.statistics import compute_stats
from filelock import FileLock

from trainbisect.base.atomic import write_file
from trainbisect.base.digest import digest
from trainbisect.base.errors import CorruptError, SetupError, UnreadableError
from trainbisect.store.asv import indexes, result_file
from trainbisect.store.asv.reader import read_results
from trainbisect.store.asv.result_file import Document, Row
from trainbisect.store.asv.side_file import CellNote, SideRecord, StoredRun, load_side, save_side, side_path
from trainbisect.store.asv.units import in_stored_units
from trainbisect.values.measurement import Environment, Machine, Measurement
from trainbisect.values.metric import Failure, FailureKind, Metric
from trainbisect.values.results import BenchmarkGroup, BesideReference, Conditions, Result, Status, Unreadable
from trainbisect.values.revision import Revision

T = TypeVar("T")

SET_ASIDE = ".set-aside"
# The libraries that can move a training metric. Whole locks would be most of the folder's size.
MAIN_LIBRARIES = re.compile(
    r"torch([-_]xla.*)?|transformers|peft|accelerate|datasets|tokenizers|numpy|onnx.*|triton|nvidia.cudnn.*"
)


@dataclass(frozen=True)
class StoredSpeeds:
    revision: Revision
    values: Mapping[str, float]  # by metric
    conditions: Conditions


class ResultWriter:
    """The results of one machine in one asv environment. Several processes may write to the same folder."""

    def __init__(
        self, folder: Path, machine: Machine, env_name: str, python: str, on_set_aside: Callable[[Unreadable], None]
    ) -> None:
        """`env_name` and `python` are those of asv's own environment, such as "virtualenv-py3.10" and "3.10"."""
        self._folder = folder
        self._machine = replace(machine, name=_file_name(machine.name))
        self._env_name = _file_name(env_name)
        self._python = python
        self._on_set_aside = on_set_aside

    @property
    def machine(self) -> Machine:
        """Under the name that its results have."""
        return self._machine

    def is_measured(
        self, revision: Revision, group: BenchmarkGroup, params: Mapping[str, str], metrics: Sequence[Metric]
    ) -> bool:
        """Whether a run gave these metrics or crashed. A skip, a timeout or a kill may not happen again."""
        if not self._path(revision.id, revision.is_commit).exists():
            return False
        with self._locked():
            document, side = self._load(revision)
        measured = {
            (result.benchmark, result.version)
            for result in result_file.parse(document, side).results
            if result.params == _spelled(group, params)
            and (result.status is not Status.SKIPPED or result.failure is FailureKind.NO_METRIC)
            and result.failure not in (FailureKind.TIMEOUT, FailureKind.KILLED)
        }
        return all((each.name, each.version) in measured for each in map(group.benchmark, metrics))

    def speeds(self, group: BenchmarkGroup, params: Mapping[str, str], metrics: Sequence[Metric]) -> list[StoredSpeeds]:
        """Of each revision that has a result for one of these metrics."""
        names = {(each.name, each.version): metric.name for metric in metrics for each in [group.benchmark(metric)]}
        found = []
        for file in read_results(self._folder).files:
            if (file.machine, file.env_name) == (self._machine.name, self._env_name):
                own = [each for each in file.results if each.params == _spelled(group, params)]
                own = [each for each in own if (each.benchmark, each.version) in names]
                values = {names[each.benchmark, each.version]: each.value for each in own if each.value}
                if values and own[0].conditions:
                    found.append(StoredSpeeds(file.revision, values, own[0].conditions))
        return found

    def require_asv_indexes(self) -> None:
        """Call this before measuring, which may take hours. It writes nothing."""
        indexes.benchmark_index(self._folder)
        indexes.machine_index(self._folder, self._machine)

    def set_aside_corrupt(self, commit: str) -> None:
        with self._locked():
            self._stored(commit, is_commit=True)

    def add(
        self,
        revision: Revision,
        group: BenchmarkGroup,
        params: Mapping[str, str],
        metrics: Sequence[Metric],
        measurement: Measurement,
        environment: Environment | None,
        release: str | None = None,
        beside: BesideReference | None = None,
    ) -> Path:
        """Store one run. Other benchmarks, and other combinations of parameters, are kept."""
        combination = _spelled(group, params)
        declared = [[repr(value) for value in values] for values in group.params.values()]
        axes = result_file.merged_axes(declared, [[value] for value in combination])
        started_at = int((time.time() - measurement.seconds) * 1000)
        timing = {"started_at": started_at, "duration": _short(measurement.seconds)}
        path = self._path(revision.id, revision.is_commit)
        with self._locked():
            document, side = self._load(revision)
            rows, remarks = result_file.rows(document), defaultdict[str, dict[str, CellNote]](dict)
            metrics, measurement = in_stored_units(group, metrics, measurement, indexes.benchmark_index(self._folder))
            side = replace(side, superseded=_superseded(document, side, group, metrics))
            for metric, benchmark in zip(metrics, map(group.benchmark, metrics), strict=True):
                name, version = benchmark.name, benchmark.version or ""
                cell, remarks[version][name] = _cell(measurement, metric.name)
                rows[name] = result_file.with_cell(rows.get(name, {}), version, axes, combination, cell) | timing
            conditions = replace(conditions_of(measurement, environment, self._machine), beside=beside)
            for version, its_remarks in remarks.items():
                side = side.with_run(StoredRun(group.name, version, combination, conditions, its_remarks))
            indexes.describe_machine(self._folder, self._machine)
            indexes.describe_benchmarks(self._folder, [group.benchmark(metric) for metric in metrics], axes)
            # The side record goes first: if the result never follows, its remarks match no cell.
            save_side(path, replace(side, revision=revision, release=release or side.release))
            write_file(path, result_file.document_text(document, rows))
        return path

    def _path(self, commit: str, is_commit: bool) -> Path:
        if not is_commit:
            return (
                self._folder / self._machine.name / f"{_file_name(commit)}-{self._env_name}{result_file.OF_A_RELEASE}"
            )
        return self._folder / str(get_filename(self._machine.name, _file_name(commit), self._env_name))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".writing.lock"):
            yield

    def _read(self, path: Path, read: Callable[[], T]) -> T | None:
        """None for a file that is missing, or corrupt and now set aside. Its name must show that it is ours."""
        if not path.exists():
            return None
        try:
            return read()
        except CorruptError as error:
            target = self._folder / SET_ASIDE / f"{path.name}.{uuid.uuid4().hex[:8]}.corrupt"
            target.parent.mkdir(exist_ok=True)
            path.replace(target)
            reason = f"{error}; moved to {target.relative_to(self._folder)}"
            self._on_set_aside(Unreadable(str(path.relative_to(self._folder)), reason))
            return None
        except UnreadableError as error:
            raise SetupError(f"cannot add to {path}", str(error), next_step="--results with another folder") from error

    def _stored(self, commit: str, is_commit: bool) -> tuple[Document | None, SideRecord | None]:
        path = self._path(commit, is_commit)
        document = self._read(path, lambda: _checked_document(path))
        if document is not None and document["commit_hash"] != commit:
            raise SetupError(
                f"{path} holds the results of {document['commit_hash']}, not of {commit}",
                "asv names a file by the first 8 characters of its revision",
                next_step="a neighbouring revision, or --results with another folder",
            )
        return document, self._read(side_path(path), lambda: load_side(path))

    def _load(self, revision: Revision) -> tuple[Document, SideRecord]:
        document, side = self._stored(revision.id, revision.is_commit)
        if document is None or side is None:
            side = SideRecord(revision)
        return document or self._empty_document(revision), side

    def _empty_document(self, revision: Revision) -> Document:
        return {
            "commit_hash": revision.id,
            "env_name": self._env_name,
            "date": int(revision.date.timestamp() * 1000),
            "params": {**indexes.machine_params(self._machine), "python": self._python},
            "python": self._python,
            "requirements": {},
            "env_vars": {},
            "result_columns": result_file.COLUMNS,
            "results": {},
            "durations": {},
            "version": result_file.VERSION,
        }


def conditions_of(measurement: Measurement, environment: Environment | None, machine: Machine) -> Conditions:
    if environment is not None:
        main = {name: version for name, version in environment.packages.items() if MAIN_LIBRARIES.fullmatch(name)}
        environment = replace(environment, packages=main)
    contents = sorted(each for path, each in measurement.inputs.items() if path not in measurement.written)
    data = digest(contents)[:8] if contents else None
    return Conditions(environment, machine.gpu, machine.gpu_driver, measurement.notes, machine.cpu, data)


def _superseded(
    document: Document, side: SideRecord, group: BenchmarkGroup, metrics: Sequence[Metric]
) -> tuple[Result, ...]:
    """The stored results of these metrics' earlier meanings, beside those that were set aside before."""
    versions = {group.benchmark(metric).name: metric.version for metric in metrics}
    stored = result_file.parse(document, replace(side, superseded=())).results
    older = (each for each in stored if 0 < (group.metric_version(each.version) or 0) < versions.get(each.benchmark, 0))
    return (*side.superseded, *(each for each in older if each.status is not Status.SKIPPED))


def _checked_document(path: Path) -> Document:
    document = result_file.load_document(path)
    result_file.parse(document, None)
    return document


def _file_name(name: str) -> str:
    return re.sub(r'[<>:"/\\^|?*\x00-\x1f]|^\.', "_", name) or "_"


def _spelled(group: BenchmarkGroup, params: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(repr(params[name]) for name in group.params)


def _short(number: float) -> float:
    """Round to six digits, which is far finer than any timing and a third of the size."""
    return float(f"{number:.6g}")


def _cell(measurement: Measurement, metric: str) -> tuple[Row, CellNote]:
    value = measurement.value(metric)
    if isinstance(value, Failure):
        stored = None if value.is_evidence else math.nan
        return {"result": stored}, CellNote(json.dumps(stored), failure=value.kind, reason=value.signature)
    if not math.isfinite(value):
        # Stock asv then reports a failure, which is nearer the truth than a skip.
        return {"result": None}, CellNote(json.dumps(None), non_finite=value)
    value = float(value)
    samples = [sample for sample in measurement.samples(metric) if math.isfinite(sample)]
    short = tuple(map(_short, samples))
    if len(samples) < 2 or not min(samples) <= value <= max(samples):
        return {"result": value}, CellNote(json.dumps(value), raw=short or None)
    _, stats = compute_stats(samples, 1)
    cell: Row = {f"stats_{key}": _short(item) if isinstance(item, float) else item for key, item in stats.items()}
    finite = {column: item for column, item in cell.items() if math.isfinite(item)}
    return {**finite, "result": value, "samples": short}, CellNote(json.dumps(value))
