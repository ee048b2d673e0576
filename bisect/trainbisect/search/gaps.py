"""The mean of the gaps between two revisions, where each gap comes from one seed that both were given.

Seeds are independent of each other, and no machine drifts under them, so this needs no coin. The interval is the
confidence sequence of Student's t-test (Wang and Ramdas, 2023): it holds however often it is looked at. So does
a bet on the gaps' signs.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from trainbisect.search.thresholds import FEWEST_GAPS, LIKELY_SIGN, PRIOR_PRECISION_OF_A_GAP


@dataclass(frozen=True)
class MeanGap:
    mean: float
    radius: float  # of its interval; infinite while there are too few gaps
    standard_error: float
    gaps: Sequence[float]
    risk: float

    def exceeds(self, sign: float, level: float = 0.0) -> bool:
        """Whether the gaps are proved to lie beyond this level, on the side of this sign.

        A training that diverges gives gaps so unlike each other that only their signs can show it.
        """
        beyond = sum(sign * each > level for each in self.gaps[1:])  # the first is the one that chose the sign
        short = len(self.gaps) - 1 - beyond
        odds = (2 * LIKELY_SIGN) ** beyond * (2 * (1 - LIKELY_SIGN)) ** short
        return sign * self.mean - self.radius > level or odds * self.risk >= 1

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.radius, self.mean + self.radius


def mean_gap(gaps: Sequence[float], risk: float) -> MeanGap:
    count, mean, spread = len(gaps), statistics.fmean(gaps), statistics.pstdev(gaps)
    weight = count + PRIOR_PRECISION_OF_A_GAP
    bound = (risk**2 * PRIOR_PRECISION_OF_A_GAP / weight) ** (1 / count)
    slack = bound * weight - PRIOR_PRECISION_OF_A_GAP
    radius = spread * math.sqrt((1 - bound) * weight / slack) if slack > 0 and count >= FEWEST_GAPS else math.inf
    return MeanGap(mean, radius, spread / math.sqrt(count - 1) if count > 1 else math.inf, tuple(gaps), risk)
