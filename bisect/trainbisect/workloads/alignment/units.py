"""Reads a printed metric in one unit throughout a search, so that "900 ms" and then "1.2 s" is no improvement."""

import math
from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.logs.numbers import Number


class FirstUnit:
    def __init__(self) -> None:
        self._units: dict[str, str] = {}  # "" for a metric that was first printed without one

    def converted(self, measurement: Measurement) -> Measurement:
        metrics, ambiguous = dict(measurement.metrics), dict(measurement.ambiguous)
        units, resolution = dict(measurement.units), dict(measurement.resolution)
        for name, value in measurement.metrics.items():
            unit = units.get(name, "")
            # NaN is the same in every unit, and a bare 0 too. What was not printed cannot change its unit.
            if not math.isfinite(value) or not (unit or (value and name in resolution)):
                continue
            first = self._units.setdefault(name, unit)
            if unit == first:
                continue
            number = Number(value, resolution.pop(name, None), units.pop(name, "")).in_unit(first)
            if number is None:
                del metrics[name]
                ambiguous[name] = f"{name} is printed {_in(first)} in one run and {_in(unit)} in another"
                continue
            metrics[name] = number.value
            units |= {name: first} if first else {}
            resolution |= {name: number.resolution} if number.resolution else {}
        return replace(measurement, metrics=metrics, ambiguous=ambiguous, units=units, resolution=resolution)


def _in(unit: str) -> str:
    return f"in {unit}" if unit else "without a unit"
