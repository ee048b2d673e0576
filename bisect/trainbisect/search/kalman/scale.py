"""The scale on which noise and changes are relative, and the typical values of two revisions."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.search.thresholds import CLEAR_OF_NOISE, DEFAULT_MIN_EFFECT
from trainbisect.search.types import Reading
from trainbisect.values.measurement import TimingGroup
from trainbisect.values.metric import finite

_ROUND_EFFECTS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02)


@dataclass(frozen=True)
class Scale:
    """Logarithms, or multiples of a typical size where a value is zero or negative."""

    unit: float | None = None

    @staticmethod
    def fitting(readings: Sequence[Reading]) -> "Scale":
        values = finite(reading.value for reading in readings)
        if all(value > 0 for value in values):
            return Scale()
        sizes = sorted(abs(value) for value in values if value)
        # The upper quartile: the larger side of a step, and yet no single outlier.
        return Scale(sizes[3 * (len(sizes) - 1) // 4] if sizes else 1.0)

    def holds(self, value: float) -> bool:
        # The step's prior reaches about ten units; past that the unit is chosen again.
        return value > 0 if self.unit is None else abs(value) < 10 * self.unit

    def of(self, value: float) -> float:
        # The bound keeps squares finite for a value that is absurdly far from the rest.
        return math.log(value) if self.unit is None else max(-1e3, min(1e3, value / self.unit))

    def step_for(self, relative: float) -> float:
        if self.unit is not None:
            return relative
        return math.log1p(relative) if relative > -1 else -math.inf

    def relative(self, step: float) -> float:
        return math.expm1(min(step, 700)) if self.unit is None else step  # exp overflows at 710


def smallest_effect(noise: float, most: float = DEFAULT_MIN_EFFECT) -> float:
    """The smallest change to look for when the user names none: a round figure that costs no further runs."""
    return next((size for size in _ROUND_EFFECTS if size >= CLEAR_OF_NOISE * noise), most)


def typical_values(readings: Sequence[Reading], first: int, second: int) -> tuple[float, float]:
    """The medians at two positions, from the one timing group that saw most of both."""

    def values(position: int, group: TimingGroup | None) -> list[float]:
        return finite(r.value for r in readings if r.position == position and group in (None, r.group))

    def pairs(group: TimingGroup) -> int:
        return min(len(values(first, group)), len(values(second, group)))

    best = max(dict.fromkeys(reading.group for reading in reversed(readings)), key=pairs)
    chosen = best if pairs(best) else None
    return statistics.median(values(first, chosen)), statistics.median(values(second, chosen))
