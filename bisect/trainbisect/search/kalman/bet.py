"""The bet on a noisy metric: after each randomised run, the model sees its value and bets on which revision gave it."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from trainbisect.search.kalman.filters import Floats
from trainbisect.search.kalman.posterior import Posterior
from trainbisect.search.pair_test import Effects
from trainbisect.search.table import Table
from trainbisect.search.thresholds import LARGEST_STAKE, PROVED_MULTIPLE
from trainbisect.search.types import Positions
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import finite, is_number


class NoisyBet:
    def __init__(self, table: Table, pair: Positions, start: int, bettor_after: Callable[[int], Posterior]) -> None:
        """`bettor_after` gives a model of the two that knows only so many readings, and so no run that it bets on."""
        self._table, self._pair, self._bettor_after = table, pair, bettor_after
        self._seen = start
        # For each run: its side (-1 or 1), its value less the midpoint of the two sides, and the step and the variance
        # that were expected.
        self._runs: list[tuple[float, float, float, float]] = []
        self._is_full: list[bool] = []

    @property
    def odds_of_change(self) -> float:
        side, residual, step, variance = self._columns()
        return _winnings(side * residual * step / (2 * variance))

    def odds_against(self, effects: Effects) -> float:
        """With the true step taken out of the values, they say nothing about the coin.

        Taking out a larger step than the one named would win every bet by more, so one sum covers them all.
        """
        side, residual, _, variance = self._columns()[:, self._is_full]
        steps = [self._bettor.scale.step_for(PROVED_MULTIPLE * effect) for effect in effects]
        odds = (
            _winnings((step / 2 - side * residual) * step / (2 * variance)) for step in steps if math.isfinite(step)
        )
        return min(odds, default=math.inf)

    @cached_property
    def _bettor(self) -> Posterior:
        # Runs that were made for another metric are bet on as they would have been.
        readings = self._table.readings
        randomised = (at for at in range(self._seen, len(readings)) if readings[at].randomised_between == self._pair)
        self._seen = next(randomised, len(readings))
        return self._bettor_after(self._seen)

    def _columns(self) -> Floats:
        bettor = self._bettor
        for reading in self._table.readings[self._seen :]:
            value = reading.value
            is_bet_on = reading.randomised_between == self._pair and is_number(value) and bettor.scale.holds(value)
            if is_bet_on and (forecast := bettor.forecast(reading.group, reading.run)):
                side = 1.0 if reading.position == bettor.high else -1.0
                residual = bettor.scale.of(finite([value])[0]) - forecast.midpoint
                self._runs.append((side, residual, forecast.step, forecast.variance))
                self._is_full.append(reading.evidence is Evidence.FULL)
            bettor.add(reading)
        self._seen = len(self._table.readings)
        return np.array(self._runs).reshape(-1, 4).T


def _winnings(leanings: Floats) -> float:
    """Each leaning is half the log odds that the bettor gave to the side on which the coin did fall."""
    return math.exp(np.clip(np.log1p(LARGEST_STAKE * np.tanh(leanings)).sum(), -700, 700))
