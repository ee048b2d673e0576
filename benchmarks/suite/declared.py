"""A class for each declared workload, with a `track_` method for each of its metrics."""

import math
import statistics
import sys
from collections.abc import Callable

from trainbisect.base.errors import SetupError
from trainbisect.commands.asv.state import AsvState
from trainbisect.values.metric import Failure, Metric
from trainbisect.values.workload import Configuration
from trainbisect.workloads.benchmarks.series import configuration_of, group_of, metrics_of, tracked_metrics
from trainbisect.workloads.benchmarks.spec import benchmark_names, load_spec

# The first run also downloads an environment of several GB. trainbisect stops a run that hangs much sooner.
_TIMEOUT_SECONDS = 4 * 3600
# With fewer, asv's confidence interval can be infinite, and an infinity makes `asv publish` allocate without bound.
_FEWEST_SAMPLES = 7


def _result(configuration: Configuration, metric: str) -> object:
    """In asv's terms: NaN is a skip, None is a failure."""
    state = AsvState.current()
    measurement = state.measurement(configuration, metric)
    value = measurement.value(metric)
    if isinstance(value, Failure) and not value.is_evidence:
        print(f"skipped: {value.signature}")
        return math.nan
    if isinstance(value, Failure) or not math.isfinite(value):
        log = f" (log: {value.log})" if isinstance(value, Failure) and value.log else ""
        print(f"{value.signature}{log}" if isinstance(value, Failure) else f"{metric} is {value}")
        # After a non-zero status `asv continuous` compares nothing, and so would also stop the commit that mends it.
        return None if state.is_gate else sys.exit(1)
    samples = [sample for sample in measurement.samples(metric) if math.isfinite(sample)]
    if len(samples) >= _FEWEST_SAMPLES and statistics.median(samples) == value:  # which is what asv makes of them
        return {"samples": samples, "number": 1}
    return value


def _track(bench: str, metric: Metric) -> Callable[..., object]:
    def track(self: object, *params: str) -> object:
        configuration = configuration_of(bench, params)
        if metric.name not in (each.name for each in metrics_of(configuration)):
            return math.nan
        try:
            return _result(configuration, metric.name)
        except SetupError as error:
            sys.exit(f"error: {error}")

    benchmark = group_of(bench).benchmark(metric)
    # asv copies a method's attributes into benchmarks.json, where the site finds the direction.
    vars(track).update(
        benchmark_name=benchmark.name,
        pretty_source=f"# {load_spec(bench).description}: {metric.name}",
        unit=benchmark.unit,
        better=benchmark.better.value,
        noisy=benchmark.noisy,
        # asv would hash only this method, which stays the same when a workload is edited.
        version=benchmark.version,
    )
    return track


def _class(bench: str) -> type:
    group = group_of(bench)
    attributes = {
        "param_names": list(group.params),
        "params": [list(values) for values in group.params.values()],
        "timeout": _TIMEOUT_SECONDS,
        **{f"track_{metric.name}": _track(bench, metric) for metric in tracked_metrics(bench)},
    }
    return type(group.name.rpartition(".")[2], (), attributes)


globals().update({made.__name__: made for made in map(_class, benchmark_names())})
