"""How much a series' own noise can move the mean of a stretch, given that its points may stray together."""

import math

import numpy as np
from numpy.typing import NDArray

# Points this far apart count as unrelated. A step that was overlooked lies between few such pairs, and adds little.
_FAR_LAGS = range(5, 13)
_FEWEST_POINTS = 24
_MOST_CORRELATION = 0.9


def persistence(residuals: NDArray[np.float64]) -> float:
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
