"""Tells `asv compare` and `asv find` that some metrics are better when higher. asv takes every rise for a loss."""

import re
from collections.abc import Iterator
from typing import Any

from asv.commands import compare
from asv.commands.find import Find
from asv.console import log

from trainbisect.search.thresholds import JITTER
from trainbisect.values.metric import Direction, Metric
from trainbisect.workloads.benchmarks.series import group_of, metric_named, tracked_metrics
from trainbisect.workloads.benchmarks.spec import benchmark_names

DEFAULT_FACTOR = 1.1  # asv's

_unroll_result = compare.unroll_result
_is_result_better = compare._is_result_better
_find = Find.run


class _Value(float):
    """A stored number that knows its metric, since asv compares two numbers without their name."""

    metric: Metric


def install() -> None:
    compare.unroll_result = _unroll_with_metrics
    compare._is_result_better = _is_better
    Find.run = staticmethod(_find_with_advice)


def _unroll_with_metrics(benchmark: str, *columns: Any) -> Iterator[tuple[Any, ...]]:
    for name, value, *rest in _unroll_result(benchmark, *columns):
        if value is not None and (metric := metric_named(benchmark, tuple(re.findall(r"'([^']*)'", name)))):
            value = _Value(value)
            value.metric = metric
        yield (name, value, *rest)


def _is_better(one: float, other: float, ones: Any, others: Any, factor: float, use_stats: bool = True) -> bool:
    if not isinstance(one, _Value):
        return bool(_is_result_better(one, other, ones, others, factor, use_stats))
    metric = one.metric
    if metric.direction is Direction.UNKNOWN or (metric.noisy and metric.tolerance is None):
        return False
    if not metric.noisy and metric.tolerance is not None:
        factor = 1 + max(metric.tolerance, JITTER)
    if metric.direction is Direction.HIGHER_IS_BETTER:
        one, other, ones, others = other, one, others, ones
    return bool(_is_result_better(one, other, ones, others, factor, use_stats))


def _find_with_advice(conf: Any, range_spec: str, bench: str, invert: bool = False, **options: Any) -> Any:
    """`--invert` keeps its documented meaning, a search for a fall. Only asv's word for what it found is wrong."""
    rising = [
        metric.name
        for name in benchmark_names()
        for metric in tracked_metrics(name)
        if metric.direction is Direction.HIGHER_IS_BETTER and _selects(bench, group_of(name).benchmark(metric).name)
    ]
    if rising and not invert:
        log.warning(f"Higher {rising[0]} is better: add --invert to search for a regression.")
    status = _find(conf, range_spec, bench, invert=invert, **options)
    if rising and not status:
        kind = "fall, which is a regression" if invert else "rise, which is an improvement"
        log.warning(f"Higher {rising[0]} is better, so that commit is the greatest {kind}.")
    return status


def _selects(pattern: str, benchmark: str) -> bool:
    """Whether a --bench pattern selects it. One that goes on to name parameters does not match the bare name."""
    return bool(re.search(pattern, benchmark)) or benchmark.rpartition(".track_")[2] in pattern
