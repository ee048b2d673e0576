"""Compare two revisions with interleaved runs, until it is clear whether any gated metric got worse."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from trainbisect.search.equality import last_digit, repeats_needed, same
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.scale import typical_values
from trainbisect.search.runs import interleaved
from trainbisect.search.types import DEFAULT_MIN_EFFECT, Reading, Settings
from trainbisect.values.change import Outcome, outcome_of, outcome_of_move
from trainbisect.values.metric import FINITE, Direction, Failure, FailureKind, Metric, Value, finite, kind_of
from trainbisect.values.records.comparison import Comparison

BASE, HEAD = 0, 1
_FEWEST_NOISY_RUNS = 6  # fewer say too little about the noise
_FAIR_LOOK = 16  # runs spent on a question that cannot change the gate's answer
# A gate judges several metrics on every pull request, so an alarm needs ten times the odds of other verdicts.
_ALARM_ODDS = 10
_EXCUSED_BY_ONE = 4  # failures of the head that one of the base, with the same error, shows to be chance
_ONE_SIDED_FAILURES = 7  # this many failures on one side only are chance once in 128 times
_FLAKE_LOOK = 40  # runs spent on a head that fails now and then


def compare(
    measure: Callable[[int], Mapping[str, Reading]], metrics: Sequence[Metric], settings: Settings
) -> tuple[Comparison, ...]:
    """Run position 0 (the base) and 1 (the head) in ABBA order. Each run gives every metric."""
    judges = [_Judge(metric, settings) for metric in metrics]
    for turn in range(settings.max_measurements if judges else 0):
        position = interleaved(BASE, HEAD, turn)
        readings = measure(position)
        for judge in judges:
            missing = Reading(position, Failure(FailureKind.NO_METRIC, f"no {judge.metric.name}"))
            judge.add(readings.get(judge.metric.name, missing))
        if turn % 2 and _is_enough(judges, turn + 1):
            break
    return tuple(judge.comparison() for judge in judges)


def _is_enough(judges: Sequence["_Judge"], runs: int) -> bool:
    gated = [judge for judge in judges if judge.metric.tolerance is not None]
    if all(judge.is_done for judge in gated or judges):
        return True
    alarm = any(judge.outcome in (Outcome.WORSE, Outcome.BROKEN) for judge in gated)
    return runs >= _FAIR_LOOK and (alarm or not gated)


class _Judge:
    """One metric's readings, and what they show so far."""

    def __init__(self, metric: Metric, settings: Settings) -> None:
        self.metric = metric
        self.outcome = Outcome.UNCLEAR
        self.is_done = False  # more runs are not worth making for this metric
        self._settings = settings
        self._noisy = metric.noisy if metric.noisy is not None else settings.noisy
        self._readings: list[Reading] = []
        self._sides: tuple[list[Value], list[Value]] = ([], [])
        self._belief = Belief(BASE, HEAD, ())
        self._reason = ""

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)
        self._sides[reading.position].append(reading.value)
        self._belief.add(reading)
        if len(self._sides[BASE]) == len(self._sides[HEAD]):
            self._reason = ""
            self.outcome, self.is_done = self._judge()

    def comparison(self) -> Comparison:
        runs = len(self._readings)
        unclear = self.outcome is Outcome.UNCLEAR
        reason = (self._reason or f"{runs} runs were not enough to tell") if unclear else ""
        base, head = (_stands_for(side) for side in self._sides)
        result = Comparison(self.metric, base, head, None, None, self.outcome, runs, reason)
        if len(numbers := finite([base, head])) < 2:
            return result
        if self._is_exact():
            change = 0.0 if same(base, head) else _relative(*numbers)
            return replace(result, change=change, interval=None if change is None else (change, change))
        before, after = typical_values(self._readings, BASE, HEAD)
        if before == 0:
            return replace(result, base=before, head=after)
        belief, tail = self._belief, (1 - self._settings.confidence) / 2
        per_unit = (belief.scale.unit or abs(before)) / abs(before)
        change, low, high = (belief.scale.relative(belief.quantile(q)) * per_unit for q in (0.5, tail, 1 - tail))
        # The head as it would be beside that base: its own median also holds whatever the machine did meanwhile.
        return replace(result, base=before, head=before + change * abs(before), change=change, interval=(low, high))

    def _judge(self) -> tuple[Outcome, bool]:
        base, head = (_stands_for(side) for side in self._sides)
        if kind_of(base) != FINITE or kind_of(head) != FINITE:
            return self._judge_kinds(base, head)
        outcome, done = self._judge_exact(*finite([base, head])) if self._is_exact() else self._judge_noisy()
        of_base, of_head = (Counter(kind_of(value) for value in side if _is_broken(value)) for side in self._sides)
        unexcused = sum(max(0, count - _EXCUSED_BY_ONE * of_base[kind]) for kind, count in of_head.items())
        if not unexcused or outcome is Outcome.WORSE:
            return outcome, done
        if unexcused >= _ONE_SIDED_FAILURES:
            return Outcome.BROKEN, True
        if unexcused == 1:
            return outcome, done and len(self._readings) >= _FAIR_LOOK
        self._reason = (
            f"{of_head.total()} of {len(self._sides[HEAD])} runs of the head failed, and {of_base.total()} of the base"
        )
        return Outcome.UNCLEAR, len(self._readings) >= _FLAKE_LOOK

    def _judge_kinds(self, base: Value, head: Value) -> tuple[Outcome, bool]:
        """At least one side has never given a finite number."""
        pairs = len(self._sides[BASE])
        for name, value in (("base", base), ("head", head)):
            if isinstance(value, Failure) and not value.is_evidence:
                self._reason = f"the {name} cannot be measured: {value.signature}"
                return Outcome.UNCLEAR, True
        needed = repeats_needed(base, head, self._noisy)
        outcome = outcome_of(base, head, self.metric.direction)
        if outcome is Outcome.UNCLEAR and isinstance(head, Failure):
            self._reason = f"both revisions fail: {head.signature}"
            return outcome, pairs >= needed
        if outcome is Outcome.SAME:
            return outcome, pairs >= 2
        if FINITE not in (kind_of(base), kind_of(head)):
            return (outcome, True) if pairs >= needed else (Outcome.UNCLEAR, False)
        working = BASE if kind_of(base) == FINITE else HEAD
        # Each failure of the working side shows that failing can be chance, and takes several runs to outweigh.
        if pairs >= needed + 3 * (pairs - len(finite(self._sides[working]))):
            return outcome, True
        if len(finite(self._sides[working])) < pairs:
            self._reason = "one revision always failed, but the other failed too at times"
        return Outcome.UNCLEAR, len(self._readings) >= _FLAKE_LOOK

    def _is_exact(self) -> bool:
        sides = [finite(side) for side in self._sides]
        return self._noisy is not True and all(same(side[0], value) for side in sides for value in side)

    def _judge_exact(self, base: float, head: float) -> tuple[Outcome, bool]:
        repeats = min(len(finite(side)) for side in self._sides)
        tolerance = self._tolerance(0.0)
        if same(base, head, tolerance):
            # Two equal readings may be rounded noise; where the rounding could hide the tolerance, take a third.
            needed = 1 if self._noisy is False else 3 if last_digit([base, head]) > tolerance * abs(base) else 2
            return (Outcome.SAME, True) if repeats >= needed else (Outcome.UNCLEAR, False)
        if repeats < repeats_needed(base, head, self._noisy):
            return Outcome.UNCLEAR, False
        return outcome_of(base, head, self.metric.direction), True

    def _judge_noisy(self) -> tuple[Outcome, bool]:
        belief, confidence = self._belief, self._settings.confidence
        if len(belief.readings) < _FEWEST_NOISY_RUNS:
            return Outcome.UNCLEAR, False
        # With no tolerance at all, noise could never be told from a worsening.
        tolerance = self._tolerance(DEFAULT_MIN_EFFECT) or DEFAULT_MIN_EFFECT
        rise = belief.chance_above(belief.scale.step_for(tolerance))
        fall = 1 - belief.chance_above(belief.scale.step_for(-tolerance))
        beyond = max(rise, fall) > 0.5
        if beyond and belief.log_odds_of_change >= math.log(_ALARM_ODDS / (1 - confidence)):
            return outcome_of_move(rise > fall, self.metric.direction), True
        worsening = {Direction.HIGHER_IS_BETTER: fall, Direction.LOWER_IS_BETTER: rise}.get(self.metric.direction)
        if (rise + fall if worsening is None else worsening) <= 1 - confidence:
            # What looks like an improvement gets a little longer to prove itself.
            return Outcome.SAME, not beyond or len(self._readings) >= _FAIR_LOOK
        return Outcome.UNCLEAR, False

    def _tolerance(self, default: float) -> float:
        return self.metric.tolerance if self.metric.tolerance is not None else self._settings.min_effect or default


def _stands_for(values: Sequence[Value]) -> Value:
    """A finite number if the side ever gave one, or else any number, or else its last failure."""
    numbers = finite(values) or [value for value in values if not isinstance(value, Failure)]
    if numbers:
        return numbers[0]
    return values[-1] if values else Failure(FailureKind.NO_METRIC, "not measured")


def _is_broken(value: Value) -> bool:
    return value.is_evidence if isinstance(value, Failure) else not math.isfinite(value)


def _relative(base: float, head: float) -> float | None:
    return (head - base) / abs(base) if base else None
