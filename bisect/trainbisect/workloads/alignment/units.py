"""Reads a printed metric in one unit throughout a search, so that "900 ms" and then "1.2 s" is no improvement."""

import math
from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.logs.numbers import Number


class FirstUnit:
    def __init__(self) -> None:
        self._units: dict[str, str] = {}  # "" for a metric that was first printed without one

    def converted(self, measurement: Measurement) -> Measurement:
        metrics, unread = dict(measurement.metrics), {}
        for name, each in measurement.metrics.items():
            # NaN is the same in every unit, and a bare 0 too. What was not printed cannot change its unit.
            if not math.isfinite(each.value) or not (each.unit or (each.value and each.resolution is not None)):
                continue
            first = self._units.setdefault(name, each.unit)
            if each.unit == first:
                continue
            if number := Number(each.value, each.resolution, each.unit).in_unit(first):
                metrics[name] = replace(each, value=number.value, unit=first, resolution=number.resolution)
            else:
                unread[name] = f"{name} is printed {_in(first)} in one run and {_in(each.unit)} in another"
        return replace(measurement, metrics=metrics).with_unread(unread)


def _in(unit: str) -> str:
    return f"in {unit}" if unit else "without a unit"
