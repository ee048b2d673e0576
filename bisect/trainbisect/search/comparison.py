"""Compare two revisions with runs in a random order, until it is clear whether any gated metric got worse."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from trainbisect.search.drawn.coin import toss
from trainbisect.search.drawn.failures import odds_of_failing_apart
from trainbisect.search.drawn.noisy import NoisyBets
from trainbisect.search.drawn.odds import odds_needed
from trainbisect.search.drawn.repeats import odds_of_repeats
from trainbisect.search.equality import same
from trainbisect.search.failure_rate import failure_counts, verdict_on_ends
from trainbisect.search.noisy.belief import Belief
from trainbisect.search.noisy.scale import typical_values
from trainbisect.search.types import DEFAULT_MIN_EFFECT, Reading, Settings
from trainbisect.values.change import Outcome, outcome_of, outcome_of_move
from trainbisect.values.measurement import needs_cold_start
from trainbisect.values.metric import FINITE, Failure, FailureKind, Metric, Value, deciding, finite, is_broken, kind_of
from trainbisect.values.records.comparison import Comparison
from trainbisect.values.records.search import Verdict

BASE, HEAD = 0, 1
Run = Mapping[str, Reading]  # by metric

_FAIR_LOOK = 20  # runs spent on a question that cannot change the gate's answer
# A gate runs on every pull request, so an alarm needs more than the usual odds: from the model, and from the bets.
_MODEL_ALARM_ODDS, _BET_ALARM_ODDS = 10, 4
_TRIES_OF_A_FAILURE = 5  # before both revisions are taken to fail always


def compare(
    measure: Callable[[Sequence[int]], Sequence[Run]],
    metrics: Sequence[Metric],
    settings: Settings,
    known: Sequence[Sequence[Run]] = (),
    at_once: int = 1,
    measure_warm: Callable[[Sequence[int]], Sequence[Run]] | None = None,
) -> tuple[Comparison, ...]:
    """`measure` runs the base (0) or the head (1) on each of up to `at_once` workers. A run gives every metric.

    `known` holds earlier pairs of runs, the base's first, which cost no budget. `measure` gives no run
    to end the comparison. `measure_warm` takes its place once no metric that needs a cold start is waiting for runs.
    """
    gated = sum(metric.tolerance is not None for metric in metrics)
    judges = [_Judge(metric, settings, gated) for metric in metrics]

    def add(sides: Sequence[int], runs: Sequence[Run], drawn: bool) -> None:
        for side, run in zip(sides, runs, strict=True):
            is_warm = any(reading.group.warm for reading in run.values())
            for judge in (each for each in judges if not (is_warm and needs_cold_start(each.metric))):
                missing = Reading(side, Failure(FailureKind.NO_METRIC, f"no {judge.metric.name}"))
                judge.add(replace(run.get(judge.metric.name, missing), drawn_against=1 - side if drawn else None))

    for pair in known:
        add((BASE, HEAD), pair, drawn=False)
    made = 0
    while judges and made < settings.max_measurements and not _is_enough(judges, made + 2 * len(known)):
        # A revision's first run may be unlike its others, so it is never one that is bet on.
        drawn = bool(known) or made > HEAD
        turns = range(made, min(made + at_once, settings.max_measurements))
        sides = [toss(settings.seed, BASE, HEAD, turn) for turn in turns] if drawn else [made]
        if not (runs := (measure_warm if measure_warm and _may_be_warm(judges) else measure)(sides)):
            break
        add(sides, runs, drawn)
        made += len(sides)
    return tuple(judge.comparison() for judge in judges)


def _awaited(judges: Sequence["_Judge"]) -> list["_Judge"]:
    metrics = deciding([judge.metric for judge in judges])
    return [judge for judge in judges if judge.metric in metrics]


def _may_be_warm(judges: Sequence["_Judge"]) -> bool:
    return all(judge.is_done for judge in _awaited(judges) if needs_cold_start(judge.metric))


def _is_enough(judges: Sequence["_Judge"], runs: int) -> bool:
    gated = [judge for judge in judges if judge.metric.tolerance is not None]
    # A NaN fails the gate in any metric.
    if all(judge.is_done for judge in [*_awaited(judges), *(each for each in judges if each.may_be_broken)]):
        return True
    alarm = any(judge.outcome in (Outcome.WORSE, Outcome.BROKEN) for judge in gated)
    return runs >= _FAIR_LOOK and (alarm or not (gated or any(judge.may_be_broken for judge in judges)))


class _Judge:
    """One metric's readings, and what they show so far."""

    def __init__(self, metric: Metric, settings: Settings, gated: int) -> None:
        """The risk of a false alarm is shared among the `gated` metrics."""
        self.metric = metric
        self.outcome = Outcome.UNCLEAR
        self.is_done = False  # more runs are not worth making for this metric
        self._settings, self._gated = settings, gated
        self._noisy = metric.noisy if metric.noisy is not None else settings.noisy
        self._readings: list[Reading] = []
        self._sides: tuple[list[Value], list[Value]] = ([], [])
        self._belief = Belief(BASE, HEAD, ())
        self._bets = NoisyBets(self._belief)
        self._reason = ""

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)
        self._sides[reading.position].append(reading.value)
        self._bets.add(reading)
        if all(self._sides):
            self._reason = ""
            self.outcome, self.is_done = self._judge()

    @property
    def may_be_broken(self) -> bool:
        return any(not isinstance(value, Failure) and not math.isfinite(value) for value in self._sides[HEAD])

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
        return (outcome is not Outcome.WORSE and self._judge_failures(HEAD)) or (outcome, done)

    def _judge_failures(self, side: int) -> tuple[Outcome, bool] | None:
        """None unless this side fails in some way more often than the other."""
        open_questions = []
        for kind, failure in {kind_of(value): value for value in self._sides[side] if is_broken(value)}.items():
            counts = [failure_counts(values, kind) for values in self._sides]
            reason = f"{counts[HEAD]} runs of the head failed, and {counts[BASE]} of the base"
            proved = odds_of_failing_apart(self._readings, BASE, HEAD, kind) >= self._odds_for_alarm(earlier_bets=1)
            if not (proved and counts[side].rate > counts[1 - side].rate):
                verdict = verdict_on_ends(counts[1 - side], counts[side], self._settings.confidence, rise_only=True)
            elif isinstance(failure, Failure) and not failure.is_evidence:
                verdict = Verdict.INCONCLUSIVE  # it ended well, so it may only have stopped printing the metric
            else:
                return Outcome.BROKEN if side == HEAD else Outcome.FIXED, True
            if verdict is not Verdict.NO_CHANGE:
                self._reason = f"{reason} ({failure.signature if isinstance(failure, Failure) else failure})"
                open_questions.append(verdict)
        return (Outcome.UNCLEAR, all(open_questions)) if open_questions else None

    def _judge_kinds(self, base: Value, head: Value) -> tuple[Outcome, bool]:
        """At least one side has never given a finite number."""
        tries = min(map(len, self._sides))
        for name, value in (("base", base), ("head", head)):
            if isinstance(value, Failure) and not value.is_evidence:
                self._reason = f"the {name} cannot be measured: {value.signature}"
                return Outcome.UNCLEAR, True
        outcome = outcome_of(base, head, self.metric.direction)
        if outcome is Outcome.UNCLEAR and isinstance(head, Failure):
            self._reason = f"both revisions fail: {head.signature}"
            return outcome, tries >= _TRIES_OF_A_FAILURE
        if outcome is Outcome.SAME:
            return outcome, tries >= 2
        kinds = [{kind_of(value) for value in side} for side in self._sides]
        if not kinds[BASE] & kinds[HEAD]:
            return (outcome, True) if self._odds_of_repeats() >= self._odds_for_alarm() else (Outcome.UNCLEAR, False)
        failing = HEAD if kind_of(base) == FINITE else BASE
        self._reason = "one revision always failed, but the other failed too at times"
        return self._judge_failures(failing) or (Outcome.UNCLEAR, len(self._readings) >= _FAIR_LOOK)

    def _is_exact(self) -> bool:
        sides = [finite(side) for side in self._sides]
        return self._noisy is not True and all(same(side[0], value) for side in sides for value in side)

    def _judge_exact(self, base: float, head: float) -> tuple[Outcome, bool]:
        odds = odds_of_repeats([each for each in self._readings if each.drawn_between and finite([each.value])])
        if same(base, head, self._tolerance(0.0)):
            # The two may have agreed by chance, unless the benchmark declares that its value repeats.
            proved = self._noisy is False or odds >= odds_needed(self._settings.confidence)
            return (Outcome.SAME, True) if proved else (Outcome.UNCLEAR, False)
        if odds < self._odds_for_alarm():
            return Outcome.UNCLEAR, False
        return outcome_of(base, head, self.metric.direction), True

    def _judge_noisy(self) -> tuple[Outcome, bool]:
        belief, confidence = self._belief, self._settings.confidence
        # With no tolerance at all, noise could never be told from a worsening.
        tolerance = self._tolerance(DEFAULT_MIN_EFFECT) or DEFAULT_MIN_EFFECT
        rise = belief.chance_above(belief.scale.step_for(tolerance))
        fall = 1 - belief.chance_above(belief.scale.step_for(-tolerance))
        beyond = max(rise, fall) > 0.5
        # A metric that might have been exact has had one bet already.
        proved = self._bets.odds_of_change >= self._odds_for_alarm(earlier_bets=self._noisy is not True)
        if beyond and proved and belief.log_odds_of_change >= math.log(_MODEL_ALARM_ODDS / (1 - confidence)):
            return outcome_of_move(rise > fall, self.metric.direction), True
        worsenings = {  # each with its chance
            effect: chance
            for effect, chance in ((tolerance, rise), (-tolerance, fall))
            if outcome_of_move(effect > 0, self.metric.direction) is not Outcome.BETTER
        }
        if sum(worsenings.values()) <= 1 - confidence and self._bets.rule_out(list(worsenings), confidence):
            # What looks like an improvement gets a little longer to prove itself.
            return Outcome.SAME, not beyond or len(self._readings) >= _FAIR_LOOK
        return Outcome.UNCLEAR, False

    def _odds_of_repeats(self) -> float:
        return odds_of_repeats([reading for reading in self._readings if reading.drawn_between])

    def _odds_for_alarm(self, earlier_bets: int = 0) -> float:
        earlier = earlier_bets + self._settings.lost_bets
        return max(self._gated, _BET_ALARM_ODDS) * odds_needed(self._settings.confidence, earlier)

    def _tolerance(self, default: float) -> float:
        return self.metric.tolerance if self.metric.tolerance is not None else self._settings.min_effect or default


def _stands_for(values: Sequence[Value]) -> Value:
    """A finite number if the side ever gave one, or else any number, or else its last failure."""
    numbers = finite(values) or [value for value in values if not isinstance(value, Failure)]
    if numbers:
        return numbers[0]
    return values[-1] if values else Failure(FailureKind.NO_METRIC, "not measured")


def _relative(base: float, head: float) -> float | None:
    return (head - base) / abs(base) if base else None
