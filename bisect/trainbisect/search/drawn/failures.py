"""The bet that one revision fails more often than another."""

from collections.abc import Sequence

from trainbisect.search.types import Reading
from trainbisect.values.metric import FINITE, kind_of


def odds_of_failing_apart(readings: Sequence[Reading], low: int, high: int, kind: str) -> float:
    """`kind` is the failure, as `kind_of` names it. Runs beyond either revision help to place the bets."""
    # For each side, its runs that worked and that failed. Half a run of each keeps a bet from being all or nothing.
    counts, odds = [[0.5, 0.5], [0.5, 0.5]], 1.0
    for reading in readings:
        if low < reading.position < high or kind_of(reading.value) not in (FINITE, kind):
            continue
        side, failed = reading.position >= high, kind_of(reading.value) == kind
        if reading.drawn_between == (low, high):
            chances = [each[failed] / sum(each) for each in counts]
            odds *= 2 * chances[side] / sum(chances)
        counts[side][failed] += 1
    return odds
