"""Notices that each revision's first run stands apart from its later ones, as when it fills a compile cache."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from trainbisect.search.kalman.scale import Scale
from trainbisect.search.types import Reading
from trainbisect.values.measurement import WorkerId
from trainbisect.values.metric import finite

# In multiples of the later runs' spread. Both are high, since believing it doubles the cost of a new revision.
_LEAST_GAP, _LEAST_PROOF = 3.0, 7.0
_FEWEST_REPEATS = 2  # to know that spread by


def first_runs_differ(readings: Sequence[Reading]) -> bool:
    scale = Scale.fitting(readings)
    first: dict[int, tuple[str, WorkerId]] = {}
    runs: dict[int, list[float]] = defaultdict(list)
    for reading in readings:
        where = reading.group.call, reading.group.worker
        if first.setdefault(reading.position, where) == where:
            runs[reading.position] += map(scale.of, finite([reading.value]))
    repeated = [(values[0], values[1:], statistics.fmean(values[1:])) for values in runs.values() if len(values) > 1]
    repeats = sum(len(later) - 1 for _, later, _ in repeated)
    if len(repeated) < 2 or repeats < _FEWEST_REPEATS:
        return False
    spread = math.sqrt(sum((value - mean) ** 2 for _, later, mean in repeated for value in later) / repeats)
    gaps = sorted(value - mean for value, _, mean in repeated)
    # What at least three revisions in four show.
    gap = max(gaps[len(gaps) // 4], -gaps[-1 - len(gaps) // 4])
    return gap > spread * max(_LEAST_GAP, _LEAST_PROOF / math.sqrt(len(gaps)))


def steady(readings: Sequence[Reading]) -> list[Reading]:
    """Without each revision's first run, if those stand apart."""
    if not first_runs_differ(readings):
        return list(readings)
    firsts = {reading.position: index for index, reading in reversed(list(enumerate(readings)))}
    return [reading for index, reading in enumerate(readings) if index != firsts[reading.position]]
