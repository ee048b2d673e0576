"""A series has one unit, though a script may print `900 ms` one night and `1.8 s` the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.results import NO_UNIT, AsvBenchmark, BenchmarkGroup
from trainbisect.values.units import convert


def in_stored_units(
    group: BenchmarkGroup, metrics: Sequence[Metric], run: Measurement, stored: Mapping[str, AsvBenchmark]
) -> tuple[list[Metric], Measurement]:
    """A value that cannot be converted without a guess is left out."""
    kept, observations = [], dict(run.metrics)
    for metric in metrics:
        old = stored.get(group.benchmark(metric).name)
        is_declared = metric.unit and not run.unit(metric.name)
        if (
            old is None
            or old.version != group.benchmark(metric).version
            or old.unit in (NO_UNIT, metric.unit)
            or is_declared
        ):
            kept.append(metric)
            continue
        kept.append(replace(metric, unit=old.unit))
        seen = observations.pop(metric.name, None)
        if seen is not None and (converted := convert(seen.value, metric.unit, old.unit)) is not None:
            observations[metric.name] = replace(seen, value=converted, unit=old.unit)
    return kept, replace(run, metrics=observations)
