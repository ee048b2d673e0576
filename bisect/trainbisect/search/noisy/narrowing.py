"""Narrow one range of a noisy metric down to one step, and confirm it with drawn runs."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from trainbisect.search.drawn.noisy import NoisyBets
from trainbisect.search.drawn.odds import confidence_of
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.first_runs import first_runs_differ, steady
from trainbisect.search.noisy.scale import smallest_effect, typical_values
from trainbisect.search.runs import STOPPED_WORKING, Runs, SearchStopped
from trainbisect.search.types import Settings, Step
from trainbisect.values.progress import Phase, Progress

# These decide only where runs are spent. A verdict always needs the confidence that was asked for.
_WORTH_NARROWING = 0.9  # the chance of a change; below it, the ends tell more than the middle
_WORTH_CONFIRMING = 0.8  # the chance of one culprit
_WORTH_SPLITTING = 0.95  # the chance of a slope
_MAY_MATTER = 0.25  # the chance that the change is as large as the smallest worth finding
_REFUTED = 1 / 30  # the share of its stake that a bet on a suspect may lose before the suspect is let go
_CONTRADICTION = 0.05  # so small a chance of any change, and of a small one if there is any
_FAIR_START = 40  # runs before the noise is known well enough to give up over it
_TELLING_RUNS = 8  # of one revision; later ones say little more about its first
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
    min_effect: float
    step: Step | None = None


class Narrowing:
    def __init__(
        self, runs: Runs, low: int, high: int, settings: Settings, least_effect: float = 0.0, look: int | None = None
    ) -> None:
        """With `look`, a change that is still in doubt after that many runs of the ends is taken to be none."""
        self._looks_left = math.inf if look is None else look
        self._runs, self._low, self._high = runs, low, high
        self._confidence, self._given_effect, self._least_effect = (
            settings.confidence,
            settings.min_effect,
            least_effect,
        )
        self._is_whole = (low, high) == (0, runs.length)  # so that a flat range is the verdict, and needs proof
        self._skips_first_runs = first_runs_differ(runs.readings)
        self._belief = self._belief_after(len(runs.readings))
        self._bets: dict[tuple[int, int], tuple[NoisyBets, int]] = {}  # with the number of readings that each has seen
        self._stakes: dict[tuple[int, int], float] = {}  # the odds at which each suspect was taken up
        self._open: NDArray[np.intp]  # the offsets from `low` that may be measurable
        self._end_turns = 0
        self._probes = 0
        self._close_broken_stretches()

    def run(self) -> Narrowed:
        try:
            while self._count_at(end := min(self._low, self._high, key=self._count_at)) < 2:
                self._measure(end, Phase.COMPARING_ENDS)
            while (result := self._advance()) is None:
                pass
        except SearchStopped:
            likely = self._belief.chance_of_change >= _WORTH_NARROWING
            return self._result(Shape.UNKNOWN, self._unsettled() if likely else None)
        return result

    def _advance(self) -> Narrowed | None:
        """Conclude, or make at least one more run."""
        belief = self._belief
        matters = belief.chance_beyond(belief.scale.step_for(self._min_effect))
        if matters <= 1 - self._confidence:
            if not self._is_whole or self._is_proved_flat():
                return self._result(Shape.FLAT)
            self._draw(self._low, self._high, Phase.CHECKING_NO_CHANGE)
            return None
        if belief.chance_of_change < _CONTRADICTION and matters > 1 - _CONTRADICTION:
            # Stalls among the first runs can lock the filters on to a wrong step, so they start again without those.
            weights = self._runs.weights[self._low : self._high]
            self._belief = Belief(self._low, self._high, belief.readings[len(belief.readings) // 4 :], weights)
        if belief.chance_of_change < _WORTH_NARROWING or matters < _MAY_MATTER:
            if self._looks_left <= 0:
                return self._result(Shape.FLAT)
            self._looks_left -= 1
            if self._is_hopeless():
                if not self._is_whole:  # a part with no sign of a change must not cost the steps found elsewhere
                    return self._result(Shape.FLAT)
                raise self._runs.stop("the measurements that are left could not settle it")
            self._measure_an_end()
            return None
        parent, suspect, chance = self._likeliest()
        if chance >= _WORTH_CONFIRMING:
            return self._confirm(parent, suspect, chance * belief.chance_of_change)
        lost = self._probes > _PATIENCE * self._runs_for(self._high - self._low)
        if (lost or belief.chance_of_slope >= _WORTH_SPLITTING) and self._can_split():
            return self._result(Shape.SPREAD)
        self._probes += self._measure(self._most_informative(), Phase.NARROWING)
        return None

    @property
    def _min_effect(self) -> float:
        return max(self._least_effect, self._given_effect or smallest_effect(self._belief.noise))

    def _result(self, shape: Shape, step: Step | None = None) -> Narrowed:
        return Narrowed(shape, self._belief, self._min_effect, step)

    def _is_proved_flat(self) -> bool:
        return self._bets_on(self._low, self._high).rule_out([self._min_effect, -self._min_effect], self._confidence)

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
        runs, pair = self._runs, (parent, suspect)
        # A revision's first run may be unlike its others, so it is never one that is bet on.
        if untried := [at for at in pair if not runs.all_at(at)]:
            self._measure(untried[0], Phase.CONFIRMING)
            return None
        odds = self._bets_on(*pair).odds_of_change
        confidence = confidence_of(odds, runs.bets_before(*pair))
        drawn = [each for each in runs.drawn(*pair) if runs.counts(each.value)]
        if confidence >= self._confidence and {each.position for each in drawn} == set(pair):
            if chance >= self._confidence:
                runs.confirmed.add(pair)
                suspects, values = tuple(range(parent + 1, suspect + 1)), typical_values(drawn, *pair)
                return self._result(Shape.STEP, Step(suspects, *values, min(chance, confidence), settled=True))
            if self._measure_elsewhere(*pair):
                return None
        if odds <= _REFUTED * self._stakes.setdefault(pair, odds):
            del self._stakes[pair]
            return self._result(Shape.SPREAD) if self._can_split() else None
        self._draw(*pair, Phase.CONFIRMING)
        return None

    def _bets_on(self, low: int, high: int) -> NoisyBets:
        readings = self._runs.readings
        if (low, high) not in self._bets:
            # The runs may have been drawn already, for another metric. Those bets are placed as they would have been.
            start = next((n for n, each in enumerate(readings) if each.drawn_between == (low, high)), len(readings))
            if (low, high) == (self._low, self._high):
                bettor = Belief(low, high, steady(readings[:start]))
            else:
                seen = self._belief if start == len(readings) else self._belief_after(start)
                bettor = Belief(low, high, steady(readings[:start]), None, seen.machine, seen.scale, seen.step)
            self._bets[low, high] = NoisyBets(bettor), start
        bets, count = self._bets[low, high]
        bets.add_all(readings[count:])
        self._bets[low, high] = bets, len(readings)
        return bets

    def _belief_after(self, count: int) -> Belief:
        low, high = self._low, self._high
        return Belief(low, high, steady(self._runs.readings[:count]), self._runs.weights[low:high])

    def _measure_elsewhere(self, parent: int, suspect: int) -> bool:
        """Once the pair is known to differ, measure where a rival can be ruled out. Returns whether it did."""
        position = self._most_informative()
        if position in (parent, suspect):
            return False
        self._measure(position, Phase.CONFIRMING)
        return True

    def _measure_an_end(self) -> None:
        if self._is_whole:
            self._draw(self._low, self._high, Phase.COMPARING_ENDS)
        else:
            self._measure(self._runs.in_turn(self._low, self._high, self._end_turns), Phase.COMPARING_ENDS)
            self._end_turns += 1

    def _draw(self, low: int, high: int, phase: Phase) -> None:
        position = self._runs.next_drawn(low, high)
        self._measure(position, phase, low + high - position)

    def _count_at(self, position: int) -> int:
        return len(self._runs.counted_at(position))

    def _measure(self, position: int, phase: Phase, drawn_against: int | None = None) -> bool:
        """Whether the run gave a value."""
        culprits, runs = self._belief.culprits, self._runs
        suspects = max(1, int(np.count_nonzero(culprits >= culprits.max() / 100)))
        reading = runs.take(position, Progress(phase, suspects, self._runs_for(suspects)), drawn_against)
        count = len(runs.all_at(position))
        if count <= _TELLING_RUNS and self._skips_first_runs != first_runs_differ(runs.readings):
            self._skips_first_runs = not self._skips_first_runs
            self._belief, self._probes = self._belief_after(len(runs.readings)), 0
        elif count > 1 or not self._skips_first_runs:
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
        return math.ceil((math.log2(suspects) + 7) / bits_per_run)  # confirming takes about seven bits

    def _unsettled(self) -> Step:
        """The fewest revisions that hold the change with the confidence asked for."""
        belief = self._belief
        chances = belief.culprits + belief.chance_of_slope / len(belief.culprits)
        order = np.argsort(-chances, kind="stable")
        ranked = chances[order]
        enough = min(int(np.searchsorted(np.cumsum(ranked), self._confidence)), len(ranked) - 1)
        kept = np.flatnonzero(chances >= ranked[enough] * (1 - 1e-9))  # equals stay or go together
        before, after = typical_values(self._runs.readings, self._low, self._high)
        confidence = min(1.0, float(chances[kept].sum())) * belief.chance_of_change
        return Step(tuple((self._low + 1 + kept).tolist()), before, after, confidence, settled=False)
