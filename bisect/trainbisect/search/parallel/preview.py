"""Chooses several revisions to measure at once. The choice only steers: any choice leaves the verdict sound."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trainbisect.search.locate import locate
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.kalman import Floats
from trainbisect.search.runs import Runs
from trainbisect.search.types import Prior, Reading, Settings, Step
from trainbisect.values.progress import Phase, Progress


class _Asked(Exception):
    pass


class Preview:
    """What the ordinary search makes of some readings, without letting it measure."""

    def __init__(self, length: int, settings: Settings, readings: Sequence[Reading], prior: Prior) -> None:
        self._length, self._settings, self._readings, self._prior = length, settings, readings, prior
        self._runs = Runs(length, self._refuse, settings, readings, prior, None)
        self.wanted: int | None = None  # what it would measure next; None when it has concluded
        self.wanted_pair: tuple[int, int] | None = None  # the two between which a coin chose that
        told: list[Progress] = []
        with suppress(_Asked):
            locate(length, self._refuse, settings, readings, prior, told.append)
        self.progress = told[-1] if told else Progress(Phase.CONFIRMING, 0, 0)

    def cuts(self, count: int) -> list[int]:
        """For a value that repeats: positions that cut the open spans into equal parts."""
        spent = replace(self._settings, max_measurements=0)
        result = locate(self._length, self._refuse, spent, self._readings, self._prior)
        steps = [step for step in result.steps if not step.settled and not step.gradual]
        untried = [[at for at in step.suspects[:-1] if not self._runs.all_at(at)] for step in steps]
        shares: Counter[int] = Counter()
        for _ in range(min(count, sum(map(len, untried)))):
            shares[max(range(len(steps)), key=lambda index: len(untried[index]) / (shares[index] + 1))] += 1
        chosen = [at for index, share in shares.items() for at in self._spread(steps[index], untried[index], share)]
        # Around broken revisions and at the ends, the search knows better what it needs.
        if self.wanted is not None and (not chosen or self._runs.all_at(self.wanted)) and self.wanted not in chosen:
            chosen.insert(0, self.wanted)
        return chosen[:count]

    def draws(self, count: int) -> list[tuple[int, int]]:
        """The next drawn runs of the wanted pair: each one's position, and the one that it is drawn against."""
        low, high = self.wanted_pair or (0, self._length)
        positions = (self._runs.next_drawn(low, high, ahead) for ahead in range(count))
        return [(at, low + high - at) for at in positions]

    def quantiles(self, count: int) -> list[int]:
        """For a noisy value: positions that cut the belief about the culprit into equal chances."""
        culprits = Belief(0, self._length, self._readings, self._runs.weights).culprits
        chosen = [_nearest(np.concatenate([[0.0], np.cumsum(culprits)]), share) for share in _shares(count)]
        return [self.wanted or at if self._runs.is_broken(at) else at for at in chosen]

    def _spread(self, step: Step, untried: list[int], count: int) -> list[int]:
        low, high = step.suspects[0] - 1, step.suspects[-1]
        cumulative = np.cumsum(self._runs.weights[low:high])
        below = cumulative[np.array(untried) - low - 1] / cumulative[-1]
        chosen = []
        for share in _shares(count):
            index = _nearest(below, share)
            chosen.append(untried[index])
            below[index] = np.inf
        return chosen

    def _refuse(self, position: int, drawn_against: int | None) -> Reading:
        self.wanted, self.wanted_pair = position, Reading(position, 0.0, drawn_against=drawn_against).drawn_between
        raise _Asked


def _shares(count: int) -> list[float]:
    return [part / (count + 1) for part in range(1, count + 1)]


def _nearest(values: Floats, target: float) -> int:
    return int(np.abs(values - target).argmin())
