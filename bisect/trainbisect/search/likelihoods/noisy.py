"""A value that varies from run to run. The Kalman filters say where its step probably lies."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from trainbisect.base.formatting import percent
from trainbisect.search.belief import WORTH_PROVING, Belief, Likelihood, likeliest_of, plausible_among
from trainbisect.search.conclusion import conclude
from trainbisect.search.kalman.bet import NoisyBet
from trainbisect.search.kalman.filters import MACHINE_PRIOR, Floats, machine_with
from trainbisect.search.kalman.first_runs import first_runs_differ, steady
from trainbisect.search.kalman.posterior import Posterior
from trainbisect.search.kalman.scale import smallest_effect, typical_values
from trainbisect.search.pair_test import Bet, Effects
from trainbisect.search.table import Table
from trainbisect.search.thresholds import (
    CLEAR_OF_NOISE,
    CLEAR_OF_STALLS,
    DEFAULT_MIN_EFFECT,
    GAP_IN_NOISE,
    MIN_EFFECT_IN_TURNS,
    OBVIOUS_SECOND_STEP,
    PROVED_MULTIPLE,
    SECOND_STEP_SHARE,
    SHARE_BESIDE_A_STEP,
    SLOPE_SHARE,
)
from trainbisect.search.types import MetricResult, Positions, Settings, Step
from trainbisect.values.metric import Value, finite, is_number
from trainbisect.values.records.search import Verdict

_SURE = 0.95  # of a slope, and of a model that contradicts itself
_FAIR_START = 40  # runs before the noise is known well enough to give up over it
_TELLING_RUNS = 8  # of one revision; later ones say little more about its first
_PATIENCE = 3  # times the runs that one step should take; a search that needs more is not looking at one step
_SHORTEST_SLOPE = 8  # revisions; among fewer, looking at each is cheap
_CHEAP_TO_RULE_OUT = 1.7  # times the noise: a second step that a dozen more runs can rule out


@dataclass(frozen=True)
class Noisy(Likelihood):
    def belief(self, table: Table, settings: Settings) -> "NoisyBelief":
        return NoisyBelief(table, settings, *table.ends, machine_with(settings.noise))


class NoisyBelief(Belief):
    def __init__(
        self,
        table: Table,
        settings: Settings,
        low: int,
        high: int,
        machine: Floats = MACHINE_PRIOR,
        least_effect: float = 0.0,
        gap: float | None = None,
    ) -> None:
        """For a part of the range: `least_effect` is the smallest worth finding, and `gap` the change around it."""
        super().__init__(table, settings, low, high)
        self._machine, self._least_effect, self._gap = machine, least_effect, gap
        self._seen, self._skips_first_runs = len(table.readings), first_runs_differ(table.readings)
        self._posterior = self._posterior_after(self._seen)
        self._rounds = 0  # of narrowing
        self._noise = 0.0  # as it was when a step was proved, before runs for further steps could blur it
        self._open: NDArray[np.intp]  # the offsets from `low` that may be measurable
        self._close_broken_stretches()

    @property
    def posterior(self) -> Posterior:
        if new := self.table.readings[self._seen :]:
            self._seen += len(new)
            counts = [len(self.table.at(reading.position)) for reading in new]
            if min(counts) <= _TELLING_RUNS and self._skips_first_runs != first_runs_differ(self.table.readings):
                self._skips_first_runs, self._rounds = not self._skips_first_runs, 0
                self._posterior = self._posterior_after(self._seen)
            else:
                for reading, count in zip(new, counts, strict=True):
                    if count > 1 or not self._skips_first_runs:
                        self._posterior.add(reading)
            if self._damaged or not all(self.counts(reading.value) for reading in new):
                self._close_broken_stretches()
            self._restart_if_locked()
        return self._posterior

    def counts(self, value: Value) -> bool:
        return is_number(value)

    @property
    def chance_of_change(self) -> float:
        return self.posterior.chance_of_change if self._has_repeats else 0.5

    def chance_of(self, effects: Effects) -> float:
        return self.posterior.chance_of(effects) if self._has_repeats else 0.5

    @property
    def effects(self) -> Effects:
        return self._min_effect, -self._min_effect

    def bet(self, pair: Positions, start: int) -> Bet:
        def bettor_after(count: int) -> Posterior:
            readings = steady(self.table.readings[:count])
            if pair == self.ends:
                return Posterior(*pair, readings)
            seen = self.posterior if count == len(self.table.readings) else self._posterior_after(count)
            return Posterior(*pair, readings, None, seen.machine, seen.scale, seen.step)

        return NoisyBet(self.table, pair, start, bettor_after)

    def why_hopeless(self, runs_left: int) -> str:
        """They could neither rule out the smallest change, nor locate the largest that is still open."""
        posterior, count = self.posterior, len(self.posterior.readings)
        if count < _FAIR_START or posterior.chance_of_change > 0.5:
            return ""
        reach = 3 * math.sqrt(posterior.step_variance)  # shrinks as the square root of the runs
        to_rule_out = count * ((reach / self._min_effect) ** 2 - 1)
        needed = min(to_rule_out, self._runs_to_locate(abs(posterior.step) + reach))
        return "the measurements that are left could not settle it" if needed > runs_left else ""

    def next_positions(self, count: int) -> list[int]:
        self._rounds += 1
        if count == 1:
            offsets = [self._open[self.posterior.disagreement()[self._open].argmax()]]
        else:
            below = np.concatenate([[0.0], np.cumsum(self.posterior.culprits)])[self._open]
            # A timing counts only against others of its worker, so each worker gets early and late ones in turn.
            turn = self._rounds * (count // 2) + self._rounds // 2 * (count > 2)
            shares = (((worker + turn) % count + 1) / (count + 1) for worker in range(count))
            offsets = [self._open[np.abs(below - share).argmin()] for share in shares]
        return [self._around_damage(self.low + int(offset)) for offset in offsets]

    def likely_pair(self) -> Positions | None:
        best = int(np.add.reduceat(self.posterior.culprits, self._open[:-1]).argmax())
        pair = self.low + int(self._open[best]), self.low + int(self._open[best + 1])
        return pair if self._share_between(pair) >= WORTH_PROVING else None

    def chance_between(self, pair: Positions) -> float:
        return self._share_between(pair) * self.chance_of_change

    @property
    def suspects(self) -> int:
        return plausible_among(self.posterior.culprits)

    @property
    def bits_per_run(self) -> float:
        return self._bits_per_run(max(abs(self.posterior.step), self._min_effect))

    @property
    def shows_in_every_run(self) -> bool:
        return abs(self.posterior.step) >= max(math.log(CLEAR_OF_STALLS), CLEAR_OF_NOISE * self.posterior.noise)

    @property
    def noise(self) -> float:
        return self.posterior.noise

    @property
    def is_spread(self) -> bool:
        is_lost = self._rounds > _PATIENCE * self._runs_to_locate(max(abs(self.posterior.step), self._min_effect))
        return (is_lost or self.posterior.chance_of_slope >= _SURE) and self.has_a_middle

    def halves(self) -> Sequence[Belief]:
        posterior, (low, high) = self.posterior, self.ends
        gap = self._gap or abs(posterior.step)
        size = abs(Posterior(low, high, steady(self.table.readings), None, posterior.machine, posterior.scale).step)
        if self._gap and high - low >= _SHORTEST_SLOPE and size < SLOPE_SHARE * gap:
            return ()
        middle = min(self.working(low + 1, high - 1), key=lambda position: abs(position - posterior.halfway))
        # To prove a part flat to the last percent would cost more than the rest of the search.
        least = max(self._least_beside, posterior.scale.relative(SHARE_BESIDE_A_STEP * min(gap, 1)))
        parts = ((low, middle), (middle, high))
        return [NoisyBelief(self.table, self.settings, *part, least_effect=least, gap=gap) for part in parts]

    def sides(self, step: Step) -> Sequence[Belief]:
        if self._accounts_for_the_gap(step):
            return ()
        parts = zip((self.low, step.sides[1]), (step.sides[0], self.high), strict=True)
        # Each side may have its own noise: a wait that slows every step also steadies it.
        machine = 0.9 * self.posterior.machine + 0.1 * MACHINE_PRIOR
        before, after = map(self.posterior.scale.of, finite(step.values))
        found = abs(after - before)
        return [
            _Side(self.table, self.settings, *part, machine, self._least_beside, found)
            for part in parts
            if part[0] < part[1]
        ]

    def proved(self, pair: Positions, confidence: float) -> Step:
        self._noise = self.posterior.noise
        randomised = [each for each in self.table.readings if each.randomised_between == pair]
        has_both = len({each.position for each in randomised if self.counts(each.value)}) == 2
        values = typical_values(randomised if has_both else self.table.readings, *pair)
        return Step(tuple(range(pair[0] + 1, pair[1] + 1)), *values, confidence, settled=True)

    def unproved(self) -> list[Step]:
        posterior = self.posterior
        chances = posterior.culprits + posterior.chance_of_slope / len(posterior.culprits)
        ranked = np.sort(chances)[::-1]
        enough = min(int(np.searchsorted(np.cumsum(ranked), self.settings.confidence)), len(ranked) - 1)
        kept = np.flatnonzero(chances >= ranked[enough] * (1 - 1e-9))  # equals stay or go together
        confidence = min(1.0, float(chances[kept].sum())) * posterior.chance_of_change
        suspects, values = tuple((self.low + 1 + kept).tolist()), typical_values(self.table.readings, *self.ends)
        return [Step(suspects, *values, confidence, False, likeliest=self.low + 1 + likeliest_of(chances))]

    def slopes(self) -> list[Step]:
        suspects, values = tuple(range(self.low + 1, self.high + 1)), typical_values(self.table.readings, *self.ends)
        return [Step(suspects, *values, self.chance_of_change, settled=False, gradual=True)]

    def result(self, steps: Sequence[Step], stopped: str) -> MetricResult:
        posterior, result = self.posterior, conclude(steps, stopped)
        result = replace(result, steps=_with_shares(result.steps), noise=self._noise or posterior.noise)
        if result.verdict is Verdict.NO_CHANGE:
            return replace(result, ruled_out=self._min_effect)
        tail = (1 - self.settings.confidence) / 2
        if steps or (bound := max(abs(posterior.scale.relative(posterior.quantile(q))) for q in (tail, 1 - tail))) >= 1:
            return result
        seen = f"with noise of {percent(posterior.noise)} only one above {percent(bound)} is ruled out"
        return replace(result, ruled_out=bound, reason=f"{result.reason}; no change was seen, but {seen}")

    @property
    def _min_effect(self) -> float:
        return max(self._least_effect, self.settings.min_effect or smallest_effect(self.posterior.noise, self._most))

    @property
    def _most(self) -> float:
        """The largest that the smallest effect can be."""
        return self.settings.min_effect or (MIN_EFFECT_IN_TURNS if self.table.is_in_turns else DEFAULT_MIN_EFFECT)

    @property
    def _least_beside(self) -> float:
        """Beside a large step, one of a few tenths of a percent is not what the user is after."""
        beside = min(SHARE_BESIDE_A_STEP * abs(self.posterior.step), self._most)
        return self._least_effect or max(self._min_effect, beside)

    @property
    def _has_repeats(self) -> bool:
        """Until each end has two runs, or the noise is known from elsewhere, the model's word is worth nothing."""
        fewest = 1 if self._machine is not MACHINE_PRIOR else 2
        return all(len(finite(self.table.at(end))) >= fewest for end in self.ends)

    def _accounts_for_the_gap(self, step: Step) -> bool:
        """Whether a plain step is all that lies between the ends, by two timing groups that each ran both."""
        if not self.shows_in_every_run or GAP_IN_NOISE * self.noise > PROVED_MULTIPLE * self._least_beside:
            return False
        scale, by_group = self.posterior.scale, defaultdict(list)
        for reading in self.posterior.readings:
            by_group[reading.group].append(reading)
        with_both = [each for each in by_group.values() if {*self.ends} <= {reading.position for reading in each}]
        moves = [finite(step.values), *(typical_values(readings, *self.ends) for readings in with_both)]
        found, *gaps = (scale.of(after) - scale.of(before) for before, after in moves)
        return len(gaps) > 1 and all(abs(gap - found) < self._least_beside for gap in gaps)

    def _posterior_after(self, count: int) -> Posterior:
        weights = self.table.weights[self.low : self.high]
        return Posterior(self.low, self.high, steady(self.table.readings[:count]), weights, self._machine)

    def _restart_if_locked(self) -> None:
        """Stalls among the first runs can lock the filters on to a wrong step, so they start again without those."""
        posterior = self._posterior
        if posterior.chance_of_change < 1 - _SURE and posterior.chance_of(self.effects) > _SURE:
            later, weights = (
                posterior.readings[len(posterior.readings) // 4 :],
                self.table.weights[self.low : self.high],
            )
            self._posterior = Posterior(self.low, self.high, later, weights, self._machine)

    def _share_between(self, pair: Positions) -> float:
        """Where broken revisions lie between the two, a slope there would look like a step."""
        posterior, (parent, suspect) = self.posterior, pair
        hidden_slope = posterior.chance_of_slope_within(parent, suspect) if suspect - parent > 1 else 0.0
        return float(posterior.culprits[parent - self.low : suspect - self.low].sum()) + hidden_slope

    def _around_damage(self, position: int) -> int:
        inside = (self.probes(start, end) for start, end in self._damaged if start < position < end)
        return next((probes[0] for probes in inside if probes), position)

    def _close_broken_stretches(self) -> None:
        broken = self.broken(self.low + 1, self.high - 1)
        working = sorted({*self.ends, *self.working(*self.ends)})
        self._damaged = [(working[after - 1], working[after]) for after in np.unique(np.searchsorted(working, broken))]
        is_open = np.ones(self.high - self.low + 1, dtype=bool)
        for start, end in self._damaged:
            if not self.probes(start, end):
                is_open[start + 1 - self.low : end - self.low] = False
        self._open = np.flatnonzero(is_open)

    def _bits_per_run(self, size: float) -> float:
        return min(0.9, max(0.001, 0.5 * math.log2(1 + (size / (2 * self.posterior.noise)) ** 2)))

    def _runs_to_locate(self, size: float) -> float:
        return (math.log2(self.high - self.low) + 7) / self._bits_per_run(size)  # a proof takes about seven bits


class _Side(NoisyBelief):
    """The part beside a proved step. Until its runs hint at a change, only an obvious one needs to be ruled out."""

    @property
    def effects(self) -> Effects:
        posterior, size = self.posterior, self._min_effect
        if abs(posterior.step) < max(posterior.scale.step_for(size), 2 * math.sqrt(posterior.step_variance)):
            obvious = min(SECOND_STEP_SHARE * (self._gap or 0.0), OBVIOUS_SECOND_STEP * posterior.noise)
            size = max(size, obvious, _CHEAP_TO_RULE_OUT * posterior.noise)
        return math.expm1(size), math.expm1(-size)


def _with_shares(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Each step was measured at its own time, so their ratios are chained instead of their values compared."""
    pairs = [finite(step.values) for step in steps]
    sizes = [after - before for before, after in pairs]
    if all(min(pair) > 0 for pair in pairs):
        level, sizes = 1.0, []
        for before, after in pairs:
            sizes.append(level * (after / before - 1))
            level += sizes[-1]
    total = sum(sizes)
    return tuple(replace(step, share=size / total if total else None) for step, size in zip(steps, sizes, strict=True))
