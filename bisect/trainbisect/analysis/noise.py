"""A series' own noise, and how much it can move the mean of a stretch, given that points may stray together."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_ZERO = 0.01  # what 0 counts as, as a share of the least value above it
# Points this far apart count as unrelated. A step that was overlooked lies between few such pairs, and adds little.
_FAR_LAGS = range(5, 13)
_FEWEST_POINTS = 24
_MOST_CORRELATION = 0.9


def in_logarithms(values: Floats) -> Floats:
    """Noise grows with the value, so it is even in logarithms. Either way a difference is now a relative one."""
    if has_logarithms(values):
        return np.log(np.where(values > 0, values, max(values[values > 0].min() * _ZERO, math.ulp(0))))
    return values / (float(np.mean(abs(values))) or 1.0)


def has_logarithms(values: Floats) -> bool:
    return bool(len(values) and values.min() >= 0 < values.max() < math.inf)


def neighbour_noise(y: Floats) -> float:
    """The standard deviation of one point, from the median move between neighbours, which no step or dip changes."""
    return 1.4826 * float(np.median(abs(np.diff(y)))) / math.sqrt(2)


def persistence(residuals: Floats) -> float:
    """How many points are worth one independent point: 1 for plain noise, and more where a series flips or drifts.

    It is (1 + r) / (1 - r) for the correlation r of neighbours, less one standard error of r.
    """
    if len(residuals) < _FEWEST_POINTS:
        return 1.0
    near, *far = (float(np.mean((residuals[lag:] - residuals[:-lag]) ** 2)) for lag in (1, *_FAR_LAGS))
    if not sum(far):
        return 1.0
    correlation = 1 - near * len(far) / sum(far) - 1 / math.sqrt(len(residuals))
    correlation = min(max(correlation, 0.0), _MOST_CORRELATION)
    return (1 + correlation) / (1 - correlation)
