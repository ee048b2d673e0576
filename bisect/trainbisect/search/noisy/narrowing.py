"""Narrow one range of a noisy metric down to one step, and confirm it with fresh runs."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from trainbisect.search.equality import repeats_needed
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.scale import typical_values
from trainbisect.search.runs import STOPPED_WORKING, Runs, SearchStopped, interleaved
from trainbisect.search.types import Step
from trainbisect.values.progress import Phase, Progress

# These decide only where runs are spent. A verdict always needs the confidence that was asked for.
_WORTH_NARROWING = 0.9  # the chance of a change; below it, the ends tell more than the middle
_WORTH_CONFIRMING = 0.8  # the chance of one culprit
_WORTH_SPLITTING = 0.95  # the chance of a slope
_MAY_MATTER = 0.25  # the chance that the change is as large as the smallest worth finding
_REFUTED = math.log(1 / 30)  # the odds from fresh runs at which a suspect is let go
_FAIR_START = 40  # runs before the noise is known well enough to give up over it
_PATIENCE = 3  # times the runs that one step should take; a search that needs more is not looking at one step


class Shape(Enum):
    FLAT = auto()
    STEP = auto()
    SPREAD = auto()  # the ends differ, but no single step accounts for it
    UNKNOWN = auto()  # the search had to stop


@dataclass(frozen=True)
class Narrowed:
    shape: Shape
    belief: Belief
    step: Step | None = None


class Narrowing:
    def __init__(
        self, runs: Runs, low: int, high: int, confidence: float, min_effect: float, look: int | None = None
    ) -> None:
        """With `look`, a change that is still in doubt after that many runs of the ends is taken to be none."""
        self._looks_left = math.inf if look is None else look
        self._runs, self._low, self._high = runs, low, high
        self._confidence, self._min_effect = confidence, min_effect
        self._belief = Belief(low, high, runs.readings, runs.weights[low:high])
        self._trials: dict[tuple[int, int], Belief] = {}  # fresh runs of a suspect and its parent
        self._open: NDArray[np.intp]  # the offsets from `low` that may be measurable
        self._end_turns = sum(len(runs.all_at(end)) for end in (low, high))
        self._probes = 0
        self._close_broken_stretches()

    def run(self) -> Narrowed:
        try:
            while min(len(self._runs.counted_at(end)) for end in (self._low, self._high)) < 2:
                self._measure_an_end()
            while (result := self._advance()) is None:
                pass
        except SearchStopped:
            likely = self._belief.chance_of_change >= _WORTH_NARROWING
            return Narrowed(Shape.UNKNOWN, self._belief, self._unsettled() if likely else None)
        return result

    def _advance(self) -> Narrowed | None:
        """Conclude, or make at least one more run."""
        belief = self._belief
        matters = belief.chance_beyond(belief.scale.step_for(self._min_effect))
        if matters <= 1 - self._confidence:
            return Narrowed(Shape.FLAT, belief)
        if belief.chance_of_change < _WORTH_NARROWING or matters < _MAY_MATTER:
            if self._looks_left <= 0:
                return Narrowed(Shape.FLAT, belief)
            self._looks_left -= 1
            if self._is_hopeless():
                raise self._runs.stop("the measurements that are left could not settle it")
            self._measure_an_end()
            return None
        parent, suspect, chance = self._likeliest()
        if chance >= _WORTH_CONFIRMING:
            return self._confirm(parent, suspect, chance * belief.chance_of_change)
        lost = self._probes > _PATIENCE * self._runs_for(self._high - self._low)
        if (lost or belief.chance_of_slope >= _WORTH_SPLITTING) and self._can_split():
            return Narrowed(Shape.SPREAD, belief)
        self._probes += self._measure(self._most_informative(), Phase.NARROWING)
        return None

    def _is_hopeless(self) -> bool:
        """Whether the budget can neither rule out the smallest change, nor locate the largest that is still open."""
        belief, count = self._belief, len(self._belief.readings)
        if count < _FAIR_START or belief.chance_of_change > 0.5:
            return False
        reach = 3 * math.sqrt(belief.step_variance)  # shrinks as the square root of the runs
        to_rule_out = count * ((reach / self._min_effect) ** 2 - 1)
        to_locate = self._runs_for(self._high - self._low, abs(belief.step) + reach)
        return min(to_rule_out, to_locate) > self._runs.budget.left

    def _confirm(self, parent: int, suspect: int, chance: float) -> Narrowed | None:
        belief = self._belief
        if (parent, suspect) not in self._trials:
            self._trials[parent, suspect] = Belief(parent, suspect, (), None, belief.machine, belief.scale, belief.step)
        trial = self._trials[parent, suspect]
        turn = len(trial.readings)
        if turn >= 4 and turn % 2 == 0:
            confirmed = trial.chance_of_change >= self._confidence
            if confirmed and chance >= self._confidence:
                before, after = typical_values(trial.readings, parent, suspect)
                if turn >= 2 * repeats_needed(before, after, noisy=True):
                    suspects = tuple(range(parent + 1, suspect + 1))
                    return Narrowed(Shape.STEP, belief, Step(suspects, before, after, min(chance, 1.0), settled=True))
            if trial.log_odds_of_change <= _REFUTED:
                del self._trials[parent, suspect]
                return Narrowed(Shape.SPREAD, belief) if self._can_split() else None
            if confirmed and self._measure_elsewhere(parent, suspect):
                return None
        if self._measure(interleaved(parent, suspect, turn), Phase.CONFIRMING):
            trial.add(self._runs.readings[-1])
        return None

    def _measure_elsewhere(self, parent: int, suspect: int) -> bool:
        """Once the pair is known to differ, measure where a rival can be ruled out. Returns whether it did."""
        position = self._most_informative()
        if position in (parent, suspect):
            return False
        self._measure(position, Phase.CONFIRMING)
        return True

    def _measure_an_end(self) -> None:
        self._measure(interleaved(self._low, self._high, self._end_turns), Phase.COMPARING_ENDS)
        self._end_turns += 1

    def _measure(self, position: int, phase: Phase) -> bool:
        """Whether the run gave a value."""
        culprits = self._belief.culprits
        suspects = max(1, int(np.count_nonzero(culprits >= culprits.max() / 100)))
        reading = self._runs.take(position, Progress(phase, suspects, self._runs_for(suspects)))
        self._belief.add(reading)
        counts = self._runs.counts(reading.value)
        if not counts and position in (self._low, self._high) and self._runs.is_broken(position):
            raise self._runs.stop(STOPPED_WORKING)
        if not counts or self._damaged:
            self._close_broken_stretches()
        return counts

    def _likeliest(self) -> tuple[int, int, float]:
        """The two measurable neighbours most likely to have the change between them, and that chance."""
        chances = np.add.reduceat(self._belief.culprits, self._open[:-1])
        best = int(chances.argmax())
        parent, suspect = self._low + int(self._open[best]), self._low + int(self._open[best + 1])
        hidden_slope = self._belief.chance_of_slope_within(parent, suspect) if suspect - parent > 1 else 0.0
        return parent, suspect, float(chances[best]) + hidden_slope

    def _most_informative(self) -> int:
        position = self._low + int(self._open[self._belief.disagreement()[self._open].argmax()])
        for start, end in self._damaged:
            if start < position < end:
                return self._runs.probe(start, end) or position
        return position

    def _close_broken_stretches(self) -> None:
        runs = self._runs
        broken = runs.broken(self._low + 1, self._high - 1)
        working = sorted({self._low, self._high, *runs.working(self._low, self._high)})
        self._damaged = [(working[after - 1], working[after]) for after in np.unique(np.searchsorted(working, broken))]
        is_open = np.ones(self._high - self._low + 1, dtype=bool)
        for start, end in self._damaged:
            if runs.probe(start, end) is None:
                is_open[start + 1 - self._low : end - self._low] = False
        self._open = np.flatnonzero(is_open)

    def _can_split(self) -> bool:
        return bool(self._runs.working(self._low + 1, self._high - 1))

    def _runs_for(self, suspects: int, size: float = 0.0) -> int:
        """Estimate the runs needed, from the bits that one run carries about which side of the step it is on."""
        signal = (size or max(abs(self._belief.step), self._min_effect)) / (2 * self._belief.noise)
        bits_per_run = min(0.9, max(0.001, 0.5 * math.log2(1 + signal**2)))
        return math.ceil((math.log2(suspects) + 5) / bits_per_run)  # confirming takes about five bits

    def _unsettled(self) -> Step:
        """The fewest revisions that hold the change with the confidence asked for."""
        belief = self._belief
        chances = belief.culprits + belief.chance_of_slope / len(belief.culprits)
        order = np.argsort(-chances, kind="stable")
        ranked = chances[order]
        enough = min(int(np.searchsorted(np.cumsum(ranked), self._confidence)), len(ranked) - 1)
        kept = np.flatnonzero(chances >= ranked[enough] * (1 - 1e-9))  # equals stay or go together
        before, after = typical_values(belief.readings, self._low, self._high)
        confidence = min(1.0, float(chances[kept].sum())) * belief.chance_of_change
        return Step(tuple((self._low + 1 + kept).tolist()), before, after, confidence, settled=False)
