"""Which metrics `compare` shows, and how much worse each may get."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Direction, Metric, metric_from_name
from trainbisect.values.workload import ALWAYS_MEASURED, Workload
from trainbisect.workloads.benchmarks.benchmark import Benchmark

# As in the suite's own declarations: a shared machine settles 10% in some dozens of runs, and a loss moves far less.
TIMING_TOLERANCE = 0.10
VALUE_TOLERANCE = 0.02
# A whole process's time and memory creep up with every module added. Only a jump is news, unless they are all there is.
PROCESS_TOLERANCE = 0.25


def refuse_unjudgeable(workload: Workload, named: Sequence[str]) -> None:
    if not isinstance(workload, Benchmark):
        return
    for name, declared in workload.declaration.metrics.items():
        if name in named and declared.tolerance is not None and workload.metric(name).tolerance is None:
            raise SetupError(
                f"no gate judges {name} on {workload.device}: it says nothing about an accelerator's",
                next_step="--device cpu or a GPU, or leave out --metric",
            )


def chosen_metrics(
    workload: Workload,
    ends: Sequence[Measurement],
    named: Sequence[str],
    direction: Direction | None,
    min_effect: float | None,
) -> list[Metric]:
    """The metrics with a tolerance are the ones that are judged."""
    # The base's, so that a metric which the head stops giving is missed.
    given = next(end for end in ends if end.failure is None).metrics
    names = list(dict.fromkeys(named)) or sorted(given, key=lambda name: name in ALWAYS_MEASURED)
    metrics = [workload.metric(name) for name in names]
    if direction is not None:
        metrics = [replace(m, direction=direction) if named or m.direction is Direction.UNKNOWN else m for m in metrics]
    if named:
        metrics = [_gated(metric) for metric in metrics]
    elif not any(metric.tolerance is not None for metric in metrics):
        has_its_own = any(_has_direction(metric) and metric.name not in ALWAYS_MEASURED for metric in metrics)
        metrics = [_gated(metric, has_its_own) if _has_direction(metric) else metric for metric in metrics]
    if min_effect is None:
        return metrics
    return [metric if metric.tolerance is None else replace(metric, tolerance=min_effect) for metric in metrics]


def _has_direction(metric: Metric) -> bool:
    return metric.direction is not Direction.UNKNOWN


def _gated(metric: Metric, beside_others: bool = False) -> Metric:
    if metric.tolerance is not None:
        return metric
    if beside_others and metric.name in ALWAYS_MEASURED:
        return replace(metric, tolerance=PROCESS_TOLERANCE)
    # By its name, since a loss is noisy too where each run has its own seed.
    return replace(metric, tolerance=TIMING_TOLERANCE if metric_from_name(metric.name).noisy else VALUE_TOLERANCE)
