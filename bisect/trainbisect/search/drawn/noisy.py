"""The bets on a noisy metric: that two revisions differ, and that they differ by less than some amount."""

import math
from collections.abc import Sequence

import numpy as np

from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.kalman import Floats
from trainbisect.search.types import Reading
from trainbisect.values.metric import finite

# The most that is staked on one run. With the rest held back, one stalled run costs five good ones and not everything.
_BOLDEST = 0.95
# "No change" is the model's word for the smallest effect, and proved for this many times as much. To prove it for the
# smallest effect itself would take half as many runs again.
_PROVED_MULTIPLE = 2.0


class NoisyBets:
    def __init__(self, belief: Belief) -> None:
        """`belief` compares the two revisions. It places the bets, so it must know no run that is to be bet on."""
        self._belief = belief
        # For each drawn run: its side (-1 or 1), its value less the midpoint of the two sides, and what was expected.
        self._runs: list[tuple[float, float, float, float]] = []

    def add(self, reading: Reading) -> None:
        belief = self._belief
        numbers = finite([reading.value]) if reading.drawn_between == (belief.low, belief.high) else []
        if numbers and belief.scale.holds(numbers[0]) and (forecast := belief.forecast(reading.group, reading.run)):
            side = 1.0 if reading.position == belief.high else -1.0
            self._runs.append((side, belief.scale.of(numbers[0]) - forecast.midpoint, forecast.step, forecast.variance))
        belief.add(reading)

    def add_all(self, readings: Sequence[Reading]) -> None:
        for reading in readings:
            self.add(reading)

    @property
    def odds_of_change(self) -> float:
        side, residual, step, variance = self._columns()
        return _winnings(side * residual * step / (2 * variance))

    def rule_out(self, effects: Sequence[float], confidence: float) -> bool:
        """Whether they back up a model that has ruled out these relative changes."""
        steps = [self._belief.scale.step_for(_PROVED_MULTIPLE * effect) for effect in effects]
        # The change has one true size, so a rise and a fall do not have to share the risk.
        return all(self.odds_against(step) * (1 - confidence) >= 1 for step in steps if math.isfinite(step))

    def odds_against(self, step: float) -> float:
        """Against this step, or a larger one in the same direction.

        With the true step taken out of the values, they say nothing about the coin. Taking out a larger step than
        this one would win every bet by more, so one sum covers them all.
        """
        side, residual, _, variance = self._columns()
        return _winnings((step / 2 - side * residual) * step / (2 * variance))

    def _columns(self) -> Floats:
        return np.array(self._runs).reshape(-1, 4).T


def _winnings(leanings: Floats) -> float:
    """Each leaning is half the log odds that the bettor gave to the side on which the coin did fall."""
    return math.exp(np.clip(np.log1p(_BOLDEST * np.tanh(leanings)).sum(), -700, 700))
