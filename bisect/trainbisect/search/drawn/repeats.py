"""The bet that a metric repeats exactly: everything is staked on each run giving what its revision gave before."""

from collections.abc import Sequence

from trainbisect.search.types import Reading

_MOST_DOUBLINGS = 1000  # a float holds no more


def odds_of_repeats(drawn: Sequence[Reading]) -> float:
    """For drawn runs of one pair that all repeated. They count once a single call has run both revisions."""
    sides = {(reading.group.call, reading.position) for reading in drawn}
    has_both = len({call for call, _ in sides}) < len(sides)
    return 2.0 ** min(len(drawn), _MOST_DOUBLINGS) if has_both else 1.0
