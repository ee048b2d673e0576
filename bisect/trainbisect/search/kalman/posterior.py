"""What the readings of a noisy metric say about one range: no change, one step somewhere, or a slope."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from trainbisect.search.equality import last_digit
from trainbisect.search.kalman.filters import MACHINE_PRIOR, SPREAD, Floats, KalmanFilters
from trainbisect.search.kalman.scale import Scale
from trainbisect.search.types import Reading
from trainbisect.values.measurement import TimingGroup
from trainbisect.values.metric import finite

_SLOPE_PRIOR = 0.05  # of a change; most changes are steps
_SHORTEST_SLOPE = 3  # revisions; anything shorter is a step or two
# The filters start almost flat, and are reweighted to a Cauchy prior: most steps are near 15%, and some are 10,000×.
_FLAT_VARIANCE = 100.0
_USUAL_STEP = 0.15
# A value that flips its last digit is as noisy as a coin with those two faces, however many readings agree.
_ROUNDING_NOISE = 0.4
_CACHED = ("_posterior", "_rows", "culprits", "noise", "step")


@dataclass(frozen=True)
class Forecast:
    """What is expected of the next run of one of two revisions, on their scale."""

    midpoint: float
    step: float
    variance: float


class Posterior:
    """One row for each hypothesis: no change; some slopes; a step in each interval between measured positions.

    Candidates in one interval predict the same for every reading so far, so they can share a row.
    """

    def __init__(
        self,
        low: int,
        high: int,
        readings: Sequence[Reading],
        weights: Floats | None = None,
        machine: Floats = MACHINE_PRIOR,
        scale: Scale | None = None,
        expected: float | None = None,
    ) -> None:
        """Without `weights`, one for each candidate, only the two ends are compared.

        `scale` is that of a posterior that this one is compared with. `expected` is a step seen in other readings,
        which these are to confirm or refute.
        """
        self.low, self.high = low, high
        self._ends_only = weights is None
        self._weights = np.ones(1) if weights is None else weights / weights.sum()
        self._cumulative = np.concatenate([[0.0], np.cumsum(self._weights)])
        self._slopes = _slopes(len(self._weights))
        self._slopes_squared = self._slopes**2
        self._log_machine = np.log(machine)
        self._expected = expected
        self._given_scale = scale if scale and scale.unit else None  # logarithms need no agreeing on
        self.readings = [reading for reading in readings if self._concerns(reading)]
        self._replay()

    def add(self, reading: Reading) -> None:
        if not self._concerns(reading):
            return
        self.readings.append(reading)
        last = self._last
        in_order = last is not None and reading.group == last.group and reading.run >= last.run
        if in_order and self.scale.holds(finite([reading.value])[0]):
            self._observe(reading)
        else:
            self._replay()

    @property
    def log_odds_of_change(self) -> float:
        """Against no change at all, from even odds. Being a Bayes factor, it may be looked at after every run."""
        return self._posterior[1]

    @property
    def chance_of_change(self) -> float:
        return 0.5 + 0.5 * math.tanh(self.log_odds_of_change / 2)

    # All that follows takes it as given that there is a change, though perhaps a tiny one.

    @cached_property
    def culprits(self) -> Floats:
        """The chance that each position after `low` is the first with the new value."""
        cuts = np.array(self._cuts)
        masses = self._cumulative[cuts[1:]] - self._cumulative[cuts[:-1]]
        chances: Floats = np.repeat(self._rows[len(self._slopes) :] / masses, cuts[1:] - cuts[:-1]) * self._weights
        return chances

    @property
    def chance_of_slope(self) -> float:
        return float(self._rows[: len(self._slopes)].sum())

    def chance_of_slope_within(self, first: int, last: int) -> float:
        """The chance of a slope that lies mostly between these two, where it would look like a step."""
        rise = self._slopes[:, last - self.low] - self._slopes[:, first - self.low]
        return float(self._rows[: len(self._slopes)] @ (rise > 0.75))

    @property
    def halfway(self) -> int:
        """The position by which half of the change is expected to have happened."""
        done = self._rows[: len(self._slopes)] @ self._slopes + np.concatenate([[0.0], np.cumsum(self.culprits)])
        return self.low + int(np.searchsorted(done, 0.5))

    @cached_property
    def step(self) -> float:
        return float(np.vdot(self._posterior[0], self._filters.step[1:]))

    @property
    def step_variance(self) -> float:
        about_mean = self._filters.step_variance[1:] + (self._filters.step[1:] - self.step) ** 2
        return float(np.vdot(self._posterior[0], about_mean))

    @property
    def machine(self) -> Floats:
        """The noise and drift learned so far, as a prior for another model. A floor lets that one learn otherwise."""
        learned = 0.98 * self._posterior[0].sum(axis=0) + 0.02 * MACHINE_PRIOR
        return np.where(self._least_noise > SPREAD, 1e-100, learned)

    @cached_property
    def noise(self) -> float:
        return math.exp(self._posterior[0].sum(axis=0) @ np.log(SPREAD))

    def forecast(self, group: TimingGroup, run: int) -> Forecast | None:
        """None until both ends have a reading, and for a group whose speed is not known."""
        if len({each.position for each in self.readings}) < 2 or all(each.group != group for each in self.readings):
            return None
        if self._last is None or self._last.group != group:
            self._replay(last=group)
        assert self._last is not None
        filters, joint = self._filters, self._posterior[0]
        variances = filters.surprise_variance(0.5, max(1, run - self._last.run)) + filters.step_variance / 4
        midpoint = float(np.vdot(joint, (filters.level + filters.step / 2)[1:]))
        return Forecast(midpoint, self.step, math.exp(np.vdot(joint, np.log(variances[1:]))))

    def chance_of(self, effects: Sequence[float]) -> float:
        """Of a relative change of at least one of these, each with its sign."""
        step, sizes = self._filters.step[1:], (self.scale.step_for(effect) for effect in effects)
        return sum(self._tail(math.copysign(1, size) * (step - size)) for size in sizes)

    def quantile(self, share: float) -> float:
        # Chebyshev's inequality bounds where it can lie.
        reach = math.sqrt(self.step_variance / min(share, 1 - share))
        low, high = self.step - reach, self.step + reach
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if self._tail(middle - self._filters.step[1:]) < share else (low, middle)
        return (low + high) / 2

    def disagreement(self) -> Floats:
        """For each position, the variance of what the rows predict there.

        A row's prediction includes its view of the machine's speed, so under drift this goes back to known ground.
        """
        joint, rows, count = self._posterior[0], self._rows, len(self._slopes)
        level = (joint * self._filters.level[1:]).sum(axis=1) / rows
        step = (joint * self._filters.step[1:]).sum(axis=1) / rows
        level -= rows @ level
        cuts = np.array(self._cuts)
        sizes = cuts[1:] - cuts[:-1]
        mean = (rows * step)[:count] @ self._slopes
        mean[1:] += np.cumsum(self.culprits * np.repeat(step[count:], sizes))
        square = (2 * rows * level * step)[:count] @ self._slopes + (rows * step**2)[:count] @ self._slopes_squared
        square[1:] += np.cumsum(self.culprits * np.repeat((step * (2 * level + step))[count:], sizes))
        variance: Floats = rows @ level**2 + square - mean**2
        return variance

    @cached_property
    def _posterior(self) -> tuple[Floats, float]:
        """The chance of each filter that has a change, and the log odds of all those against no change."""
        filters, count = self._filters, len(self._slopes)
        cuts = self._cumulative[self._cuts]
        prior = (cuts[1:] - cuts[:-1]) * (1 - _SLOPE_PRIOR if count else 1)
        prior = np.concatenate([np.full(count, _SLOPE_PRIOR / max(count, 1)), prior])
        score = filters.log_likelihood + self._log_machine
        if self._least_noise > SPREAD[0]:
            score[:, self._least_noise > SPREAD] = -np.inf
        unchanged, changed = score[0], score[1:]
        top = changed.max()
        joint = np.exp(np.maximum(changed - top, -300)) * prior[:, None]
        if self._expected is None:
            squared, width = filters.step[1:] ** 2, _USUAL_STEP**2 + filters.step_variance[1:]
            flat = np.exp(-np.minimum(squared / (2 * _FLAT_VARIANCE), 300)) / math.sqrt(2 * math.pi * _FLAT_VARIANCE)
            joint *= np.sqrt(width) / (math.pi * (width + squared) * flat)
        total = joint.sum()
        return joint / total, top + math.log(total) - float(np.logaddexp.reduce(unchanged))

    @cached_property
    def _rows(self) -> Floats:
        rows: Floats = self._posterior[0].sum(axis=1)
        return rows

    def _tail(self, margin: Floats) -> float:
        z = np.clip(margin / np.sqrt(self._filters.step_variance[1:]), -8, 8)
        # The normal distribution function to within 2e-4, since NumPy has no erf and SciPy is slow to import.
        return float(np.vdot(self._posterior[0], 1 / (1 + np.exp(-z * (1.5976 + 0.070566 * z * z)))))

    def _concerns(self, reading: Reading) -> bool:
        at = reading.position
        inside = at in (self.low, self.high) if self._ends_only else self.low <= at <= self.high
        return inside and bool(finite([reading.value]))

    def _replay(self, last: TimingGroup | None = None) -> None:
        """Start over with the readings in the order in which they were made, which a journal need not keep."""
        self.scale = self._given_scale or Scale.fitting(self.readings)
        step, variance = 0.0, _FLAT_VARIANCE
        if self._expected is not None:
            step = self._expected
            variance = (step / 2) ** 2 + SPREAD[0] ** 2  # the commit may hold only a part of what was seen, or more
        self._filters = KalmanFilters(len(self._slopes) + 2, step, variance)
        self._cuts = [0, len(self._weights)]
        self._last: Reading | None = None
        self._last_digit, self._least_noise = 1.0, 0.0
        self._numbers: set[float] = set()
        self._has_ties, self._varies_from = False, math.inf
        self._first_at: dict[tuple[TimingGroup, int], float] = {}
        self._forget()
        # The group in which further runs are expected comes last.
        order = {reading.group: index for index, reading in enumerate(self.readings)}
        for reading in sorted(self.readings, key=lambda each: (each.group == last, order[each.group], each.run)):
            self._observe(reading)

    def _observe(self, reading: Reading) -> None:
        at, count = min(reading.position - self.low, len(self._weights)), len(self._slopes)
        index = bisect_left(self._cuts, at)
        if self._cuts[index] != at:
            self._cuts.insert(index, at)
            self._filters.duplicate(count + index)
        share = np.zeros((count + len(self._cuts), 1))
        share[1 : count + 1, 0] = self._slopes[:, at]
        share[count + 1 : count + 1 + index] = 1
        number = finite([reading.value])[0]
        self._note_rounding((reading.group, at), number)
        value = self.scale.of(number)
        if self._last is None or self._last.group != reading.group:
            self._filters.restart(value, share)
        else:
            self._filters.observe(value, share, max(1, reading.run - self._last.run))
        self._last = reading
        self._forget()

    def _note_rounding(self, at: tuple[TimingGroup, int], number: float) -> None:
        """Set a least noise for values that come in coarse steps. They often tie, which proves nothing about noise."""
        self._has_ties |= number in self._numbers
        self._numbers.add(number)
        self._last_digit = min(self._last_digit, last_digit([number])) if self._last_digit else 0.0
        if self._first_at.setdefault(at, number) != number:
            self._varies_from = min(self._first_at[at], number, self._varies_from)
        if self._varies_from < math.inf and (self._has_ties or self._last_digit):
            # An accuracy over eight examples moves by 0.125, whatever its last digit is.
            grain = (
                min(high - low for low, high in pairwise(sorted(self._numbers))) if self._has_ties else self._last_digit
            )
            flip = self.scale.of(self._varies_from + grain) - self.scale.of(self._varies_from)
            self._least_noise = _ROUNDING_NOISE * min(flip, 1.0)
        else:
            self._least_noise = 0.0

    def _forget(self) -> None:
        for name in _CACHED:
            self.__dict__.pop(name, None)


def _slopes(length: int) -> Floats:
    """How far each slope has risen at each position: over the whole range, and over overlapping halves and quarters."""
    spans = [
        (start * length / (2 * parts), length / parts)
        for parts in (1, 2, 4)
        if length / parts >= _SHORTEST_SLOPE
        for start in range(2 * parts - 1)
    ]
    positions = np.arange(length + 1)
    return np.array([np.clip((positions - start) / width, 0, 1) for start, width in spans]).reshape(-1, length + 1)
