"""The readings of one metric over a range, in the order made and by position."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from trainbisect.search.equality import same
from trainbisect.search.kalman.filters import Floats
from trainbisect.search.types import Positions, Prior, Reading
from trainbisect.values.metric import Failure, Value, finite, is_number

# Half of the prior stays uniform, so a misleading one costs a single extra halving.
_UNIFORM_SHARE = 0.5


class Table:
    """Readings are only ever added."""

    def __init__(self, length: int, readings: Iterable[Reading] = (), prior: Prior = None) -> None:
        self.length = length
        self.weights = _weights(length, prior)  # of candidate culprit i + 1
        self.readings: list[Reading] = []
        self.values: dict[int, list[Value]] = defaultdict(list)  # by position
        self.varies = False  # whether one host has given two different numbers for one revision
        self._first_numbers: dict[tuple[str, int], float] = {}
        for reading in readings:
            self.add(reading)

    @property
    def ends(self) -> Positions:
        return 0, self.length

    @property
    def is_in_turns(self) -> bool:
        """Whether its numbers come from pairs of runs that took turns."""
        return next((each.is_in_turns for each in self.readings if is_number(each.value)), False)

    def add(self, reading: Reading) -> None:
        self.readings.append(reading)
        self.values[reading.position].append(reading.value)
        if is_number(reading.value):
            first = self._first_numbers.setdefault((reading.group.worker.host, reading.position), reading.value)
            self.varies = self.varies or not same(first, reading.value)

    def at(self, position: int) -> list[Value]:
        return self.values.get(position, [])

    def usual_at(self, position: int) -> Value:
        """A finite number if the revision ever gave one, since anything else may be chance. It must have been run."""
        values = self.at(position)
        return next(iter(finite(values) or [each for each in values if not isinstance(each, Failure)]), values[-1])


def _weights(length: int, prior: Prior) -> Floats:
    uniform = np.full(length, 1 / length)
    if prior is None:
        return uniform
    given = np.asarray(prior, dtype=float)
    if given.shape != (length,) or not np.isfinite(given).all() or given.min() < 0 or given.max() == 0:
        raise ValueError(f"a prior needs one positive weight for each of the {length} candidates")
    weights: Floats = _UNIFORM_SHARE * uniform + (1 - _UNIFORM_SHARE) * given / given.sum()
    return weights
