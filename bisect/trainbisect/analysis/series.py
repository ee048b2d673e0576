"""Turns result files into series: one metric of one configuration, on one machine, over history."""

import re
from collections import defaultdict
from urllib.parse import unquote

from trainbisect.analysis.labels import labelled
from trainbisect.values.metric import Direction, Metric, metric_from_name
from trainbisect.values.results import NO_UNIT, AsvBenchmark, Conditions, ResultSet, Status
from trainbisect.values.series import Point, Series
from trainbisect.values.timeline import Timeline

_UNIT_OF_PREFIX = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


def metric_of(benchmark: AsvBenchmark) -> Metric:
    """The unit decides before the name does: `time_accuracy`, which asv gives in seconds, is a time."""
    function = benchmark.name.rpartition(".")[2]
    name = unquote(function.removeprefix("track_"))
    unit = benchmark.unit or _UNIT_OF_PREFIX.get(function.partition("_")[0], "")
    unit = "" if unit == NO_UNIT else unit
    if re.search(r"(/|per )(s|secs?|second|min|minute)$", unit):
        told = Metric(name, Direction.HIGHER_IS_BETTER, noisy=True)
    elif metric_from_name(unit).noisy:
        told = metric_from_name(unit)
    else:
        told = metric_from_name(name)
    direction = told.direction if benchmark.better is Direction.UNKNOWN else benchmark.better
    return Metric(name, direction, unit, told.noisy if benchmark.noisy is None else benchmark.noisy)


def build_series(results: ResultSet, timeline: Timeline) -> list[Series]:
    files = sorted(results.files, key=lambda file: timeline.place[file.revision.id])
    versions = {result.benchmark: result.version for file in files for result in file.results if result.version}
    versions.update((name, benchmark.version) for name, benchmark in results.benchmarks.items() if benchmark.version)
    found: dict[tuple[str, str, str, tuple[str, ...], str | None], dict[str, Point]] = defaultdict(dict)
    for file in files:
        revision = timeline.revisions[timeline.place[file.revision.id]]
        for result in file.results:
            version = result.version or versions.get(result.benchmark)
            key = (file.machine, result.benchmark, file.env_name, result.params, version)
            found[key][revision.id] = Point(revision, result)
    series = []
    for (machine, name, env_name, values, version), points in found.items():
        if all(point.result.status is Status.SKIPPED for point in points.values()):
            continue
        benchmark = results.benchmarks.get(name) or AsvBenchmark(name)
        params, current = _named(benchmark, values), version == versions.get(name)
        metric = metric_of(benchmark)
        series.append(Series(name, version, metric, params, machine, env_name, current, tuple(points.values())))
    return labelled(_in_order(series))


def _named(benchmark: AsvBenchmark, values: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    names = benchmark.param_names
    if len(names) != len(values):
        names = tuple(f"param{n + 1}" for n in range(len(values)))
    plain = [value[1:-1] if re.fullmatch(r"'.*'|\".*\"", value) else value for value in values]
    # Without benchmarks.json the names are lost, and xla-cpu must still carry its caveat.
    return tuple(("device" if value == "xla-cpu" else name, value) for name, value in zip(names, plain, strict=True))


def _in_order(series: list[Series]) -> list[Series]:
    def order(each: Series) -> tuple[object, ...]:
        natural = re.sub(r"\d+", lambda digits: digits[0].zfill(12), each.env_name)
        return each.group, each.machine, _prominence(each.metric), each.benchmark, not each.is_current, natural

    return sorted(series, key=order)


def _prominence(metric: Metric) -> int:
    leading = ("samples_per_second", "eval_loss", "loss_scale")
    return leading.index(metric.name) if metric.name in leading else len(leading)


def condition_changes(points: tuple[Point, ...]) -> list[tuple[int, str]]:
    """The index of each point that ran in another environment than the one before it, with what differs."""
    changes = []
    previous = None
    for index, point in enumerate(points):
        current = point.result.conditions
        if current is None or current.environment is None:
            continue
        if previous is not None and current != previous and (difference := _difference(previous, current)):
            changes.append((index, difference))
        previous = current
    return changes


def _difference(before: Conditions, after: Conditions) -> str:
    def facts(conditions: Conditions) -> dict[str, str | None]:
        assert conditions.environment is not None
        python, packages = conditions.environment.python_version, conditions.environment.packages
        return {"Python": python, **packages, "GPU": conditions.gpu, "driver": conditions.gpu_driver}

    old, new = facts(before), facts(after)
    if before.cpu and after.cpu:  # a record may lack it
        old["CPU"], new["CPU"] = before.cpu, after.cpu
    if before.data and after.data:
        old["data"], new["data"] = before.data, after.data
    moved = [name for name in old | new if old.get(name) != new.get(name)]
    if not moved and before.environment != after.environment:
        return "indirect dependencies"
    return ", ".join(f"{name} {old.get(name) or 'none'} → {new.get(name) or 'none'}" for name in moved)
