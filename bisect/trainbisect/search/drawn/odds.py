"""How much a bet must win before it is believed."""

# The risk of a wrong verdict is shared out among a search's bets. The first gets this much of it, which seven right
# calls in a row just cover at 99%.
_FIRST_SHARE = 0.8


def odds_needed(confidence: float, earlier_bets: int = 0) -> float:
    return 1 / ((1 - confidence) * _share(earlier_bets))


def confidence_of(odds: float, earlier_bets: int = 0) -> float:
    return max(0.0, 1 - 1 / (odds * _share(earlier_bets)))


def _share(earlier_bets: int) -> float:
    """These add up to 1."""
    return (1 - _FIRST_SHARE) / (earlier_bets * (earlier_bets + 1)) if earlier_bets else _FIRST_SHARE
