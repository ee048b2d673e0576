"""Compares logged losses at the coarser precision, where revisions print them with different ones.

The Trainer prints a loss to four decimals in version 4 of transformers, and to four significant digits in version 5.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.command.metrics import QUOTED_LOG

# Only what the Trainer logs. In any other number, 1000 and 1000.4 are two values and not two formats.
_LOGGED = re.compile(r"loss|perplexity|grad_norm|learning_rate|^epoch$|^eval_", re.IGNORECASE)
_SLACK = 1 + 1e-6  # for the binary form of a decimal unit
_HARMLESS = 1e-3


def _fourth_decimal(value: float) -> float:
    return 1e-4


def _fourth_digit(value: float) -> float:
    return 10.0 ** (math.floor(math.log10(abs(value))) - 3) if value else 0.0


_FORMATS: tuple[Callable[[float], float], ...] = (_fourth_decimal, _fourth_digit)


class CoarserPrecision:
    """Replaces a value by an earlier one from which it differs only in how it was printed.

    Rounding both would not do: 2.34549 is printed as 2.3455 and as 2.345, and the first of those rounds to 2.346.
    """

    def __init__(self) -> None:
        self._printed: dict[str, list[tuple[float, float]]] = defaultdict(list)  # each value with its resolution
        self._quoting: set[bool] = set()
        self._levels: dict[str, list[float]] = defaultdict(list)

    def aligned(self, measurement: Measurement) -> Measurement:
        moved = {}
        self._quoting.add(QUOTED_LOG in measurement.facts)
        for name, each in measurement.metrics.items():
            if each.resolution is not None and _LOGGED.search(name) and math.isfinite(each.value):
                self._printed[name].append((each.value, each.resolution))
                if (level := self._level(name, each.value)) != each.value:
                    moved[name] = replace(each, value=level)
        if not moved:
            return measurement
        note = "Where revisions print a value with different precision, it was compared at the coarser one."
        return replace(measurement, metrics={**measurement.metrics, **moved}, notes=(*measurement.notes, note))

    def _level(self, name: str, value: float) -> float:
        # A format matters only once some of the values fit it and some have more digits than it shows.
        units = [
            unit(value)
            for unit in _FORMATS
            if len({resolution * _SLACK >= unit(each) for each, resolution in self._printed[name]}) == 2
        ]
        nearest = min(self._levels[name], key=lambda level: abs(level - value), default=math.inf)
        reach = max(units, default=0.0) / 2 * _SLACK
        if len(self._quoting) < 2:  # Python drops trailing zeros, so 0.0001 and 0.00014 may be one format
            reach = min(reach, _HARMLESS * abs(value))
        if abs(nearest - value) <= reach:
            return nearest
        self._levels[name].append(value)
        return value
