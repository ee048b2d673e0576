"""A bank of small Kalman filters, one for each hypothesis about the history (row) and the machine (column).

A reading is `level + share * step + noise`. The level is the machine's speed, a random walk over run order.
The share is how much of the step a row expects at the measured revision.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# From a quiet machine to noise as large as the value, close enough that the nearest is within 20%.
_SPREADS = np.geomspace(0.004, 1.0, 16)
# Noise above 40% is rare, and allowing for it in full would cost extra runs on every clear change.
_SPREAD_PRIOR = np.where(_SPREADS > 0.4, 0.15, 1.0)
# The level's move in one run, as a share of the noise: from a steady machine to one that is all drift.
_DRIFTS = np.array([0.02, 0.15, 0.4, 1.0])
_DRIFT_PRIOR = np.array([0.4, 0.3, 0.2, 0.1])
# Below those lies the jitter of a GPU's sums, which does not drift.
_JITTERS = np.geomspace(1e-5, _SPREADS[0], 17)[:-1]
_JITTER_PRIOR = 0.1

SPREAD = np.concatenate([_JITTERS, np.repeat(_SPREADS, len(_DRIFTS))])
MACHINE_PRIOR = np.concatenate(
    [
        np.full(len(_JITTERS), _JITTER_PRIOR / len(_JITTERS)),
        (1 - _JITTER_PRIOR) * np.outer(_SPREAD_PRIOR / _SPREAD_PRIOR.sum(), _DRIFT_PRIOR).ravel(),
    ]
)
_DRIFT_VARIANCE = (SPREAD * np.concatenate([np.full(len(_JITTERS), _DRIFTS[0]), np.tile(_DRIFTS, len(_SPREADS))])) ** 2

# A run is ordinary, stalled (by tens of percent) or wild (by several times), so no single one is ever proof.
_RUN_SHARES = np.array([0.958, 0.04, 0.002])[:, None, None]
_RUN_VARIANCES = np.stack([SPREAD**2, (3 * SPREAD) ** 2 + 0.4**2, (3 * SPREAD) ** 2 + 2.0**2])[:, None, :]
_ANY_RUN_VARIANCE = (_RUN_SHARES * _RUN_VARIANCES).sum(axis=0)
_LOWEST_EXPONENT = -300.0  # keeps a likelihood above zero, and away from slow subnormal numbers


def machine_with(noise: float | None) -> Floats:
    """A prior for the machine, whose noise is probably within half of this."""
    if not noise:
        return MACHINE_PRIOR
    near: Floats = MACHINE_PRIOR * (np.exp(-0.5 * (np.log(SPREAD / noise) / 0.4) ** 2) + 1e-3)
    prior: Floats = near / near.sum()
    return prior


class KalmanFilters:
    def __init__(self, rows: int, step: float, step_variance: float) -> None:
        self._state: Floats = np.zeros((6, rows, len(SPREAD)))
        self._name_parts()
        self.step += step
        self.step_variance += step_variance

    def duplicate(self, row: int) -> None:
        self._state = np.insert(self._state, row, self._state[:, row], axis=1)
        self._name_parts()

    def restart(self, value: float, share: Floats) -> None:
        """Take the first reading of a timing group, which tells the machine's speed and nothing about the history."""
        self.level[:] = value - share * self.step
        self._level_variance[:] = _ANY_RUN_VARIANCE + share**2 * self.step_variance
        self._covariance[:] = -share * self.step_variance

    def surprise_variance(self, share: float, runs_since: int) -> Floats:
        """Of an ordinary run, about what is expected of it."""
        known = self._level_variance + 2 * share * self._covariance + share**2 * self.step_variance
        variance: Floats = np.maximum(known, 0) + runs_since * _DRIFT_VARIANCE + SPREAD**2
        return variance

    def observe(self, value: float, share: Floats, runs_since: int) -> None:
        self._level_variance += runs_since * _DRIFT_VARIANCE
        with_level = self._level_variance + share * self._covariance
        with_step = self._covariance + share * self.step_variance
        surprise = value - self.level - share * self.step
        squared = surprise**2

        precision = 1 / (with_level + share * with_step + _RUN_VARIANCES)
        density = np.exp(np.maximum(-0.5 * squared * precision, _LOWEST_EXPONENT)) * np.sqrt(precision) * _RUN_SHARES
        likelihood = density.sum(axis=0)
        self.log_likelihood += np.log(likelihood)

        # The three kinds of run are merged into one Gaussian with the same mean and variance.
        density *= precision
        gain = density.sum(axis=0) / likelihood
        shrink = gain - squared * np.maximum((density * precision).sum(axis=0) / likelihood - gain**2, 0)
        gain *= surprise
        self.level += with_level * gain
        self.step += with_step * gain
        self._level_variance -= with_level**2 * shrink
        self._covariance -= with_level * with_step * shrink
        self.step_variance -= with_step**2 * shrink

    def _name_parts(self) -> None:
        self.level: Floats = self._state[0]
        self.step: Floats = self._state[1]
        self.step_variance: Floats = self._state[2]
        self.log_likelihood: Floats = self._state[3]
        self._level_variance: Floats = self._state[4]
        self._covariance: Floats = self._state[5]
