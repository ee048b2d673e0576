"""The one test of whether two revisions differ.

Its proof rests on randomised runs, for which a coin chose between the two revisions. If the two behave alike, a run's
value says nothing about the coin, whatever the machine does. Any bet on the coin is then fair, and a fair game
multiplies its stake by N at most once in N tries, however long it is played (Ville's inequality). The factor won is
called an e-value. A model places the bets: a poor one makes the proof slow, and never wrong.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

Effects = tuple[float, ...]  # relative changes; each stands for itself and any larger one with its sign


class PairAnswer(Enum):
    DIFFERENT = auto()
    SAME = auto()
    MORE_RUNS = auto()


class Estimate(Protocol):
    """What a model makes of all the runs. It proves nothing."""

    @property
    def chance_of_change(self) -> float: ...

    def chance_of(self, effects: Effects) -> float:
        """If there is any change, the chance that it is one of these."""


class Bet(Protocol):
    """The e-values of the randomised runs."""

    @property
    def odds_of_change(self) -> float: ...

    def odds_against(self, effects: Effects) -> float:
        """The lowest against any of them. The change has one true size, so they need not share the risk."""


@dataclass(frozen=True)
class Question:
    effects: Effects  # the changes that matter
    risk_of_missing: float  # of answering "same" although one of them is there
    # For "different", the least chances that the model must give to any change, and to one that matters.
    chance_of_change: float = 0.0
    chance_of_effect: float = 0.0
    # The e-values that each answer needs. With 0, it rests on the model alone and may only steer.
    odds_if_different: float = 0.0
    odds_if_same: float = 0.0


def differ(estimate: Estimate, bet: Bet, question: Question) -> PairAnswer:
    """It may be asked again after every run, at no further risk."""
    chance_of_effect = estimate.chance_of(question.effects)
    if (
        estimate.chance_of_change >= question.chance_of_change
        and chance_of_effect >= question.chance_of_effect
        and (not question.odds_if_different or bet.odds_of_change >= question.odds_if_different)
    ):
        return PairAnswer.DIFFERENT
    if chance_of_effect <= question.risk_of_missing and (
        not question.odds_if_same or bet.odds_against(question.effects) >= question.odds_if_same
    ):
        return PairAnswer.SAME
    return PairAnswer.MORE_RUNS
