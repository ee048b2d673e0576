"""The risk of a wrong blame, shared out among a search's bets, and the coin that the bets are on."""

import random
from collections.abc import Hashable
from dataclasses import dataclass

from trainbisect.search.thresholds import FIRST_SHARE_OF_RISK
from trainbisect.search.types import Positions


@dataclass
class Stake:
    odds_needed: float
    start: int  # the place among the readings from which runs count for it
    is_won: bool = False  # it then gives its share of the risk back, for the next change


class Risk:
    def __init__(self, confidence: float, lost_bets: int = 0) -> None:
        self._confidence, self._lost_bets = confidence, lost_bets
        self._stakes: dict[tuple[Positions, Hashable], Stake] = {}

    def stake(self, pair: Positions, model: Hashable, now: int) -> Stake:
        """A bet gets its share when it is first named. A second bet on one pair counts only the runs from `now` on."""
        if (pair, model) not in self._stakes:
            spent = self._lost_bets + sum(not stake.is_won for stake in self._stakes.values())
            is_second = any(pair == earlier for earlier, _ in self._stakes)
            self._stakes[pair, model] = Stake(odds_needed(self._confidence, spent), now if is_second else 0)
        return self._stakes[pair, model]


def odds_needed(confidence: float, earlier_bets: int = 0) -> float:
    """The shares of all the bets add up to 1."""
    share = (1 - FIRST_SHARE_OF_RISK) / (earlier_bets * (earlier_bets + 1)) if earlier_bets else FIRST_SHARE_OF_RISK
    return 1 / ((1 - confidence) * share)


def toss(seed: str, first: int, second: int, turn: int) -> int:
    """One of the two, whatever the other turns gave. With the same seed, a resumed search tosses as the first did."""
    return random.Random(f"{seed} {first} {second} {turn}").choice((first, second))


def shuffled(seed: str, first: int, second: int, turn: int) -> int:
    """Each once in every two turns, in a random order. This is for runs that only steer."""
    opener = toss(f"{seed} pairs", first, second, turn // 2)
    return first + second - opener if turn % 2 else opener
