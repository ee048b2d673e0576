"""Simulated histories and machines, seeded, for the accuracy benchmark."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from trainbisect.search.types import Reading
from trainbisect.values.metric import Value


@dataclass(frozen=True)
class Conditions:
    noise: float = 0.0  # the relative standard deviation of one run
    drift: float = 0.0  # the amplitude of sin(run / 10)
    stalls: float = 0.0  # the share of runs slowed to 0.6×
    later_noise: float | None = None  # wherever the value is no longer the first, if it differs there


class Bench:
    """Measures a history, given as the true value at each position, and remembers every run."""

    def __init__(self, history: Callable[[int], Value], conditions: Conditions, seed: int | str) -> None:
        self._history, self._conditions, self._random = history, conditions, random.Random(seed)
        self.readings: list[Reading] = []

    def __call__(self, position: int) -> Reading:
        value, run, conditions = self._history(position), len(self.readings), self._conditions
        if isinstance(value, float):
            uneven = conditions.later_noise is not None and value != self._history(0)
            noise = conditions.later_noise if uneven else conditions.noise
            value *= math.exp(self._random.gauss(0, noise)) * (1 + conditions.drift * math.sin(run / 10))
            value *= 0.6 if self._random.random() < conditions.stalls else 1
        self.readings.append(Reading(position, value, run=run))
        return self.readings[-1]
