"""Compare two revisions with runs in a random order, until it is clear whether any gated metric got worse."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from trainbisect.search.belief import Belief, Likelihood
from trainbisect.search.equality import same
from trainbisect.search.kalman.scale import typical_values
from trainbisect.search.likelihoods.choice import likelihoods_for
from trainbisect.search.likelihoods.exact import Exact
from trainbisect.search.likelihoods.failures import FailureBelief
from trainbisect.search.likelihoods.noisy import NoisyBelief
from trainbisect.search.pair_test import Bet, Effects, PairAnswer, Question, differ
from trainbisect.search.risk import odds_needed, toss
from trainbisect.search.table import Table
from trainbisect.search.thresholds import (
    DEFAULT_MIN_EFFECT,
    GATE_BET_ODDS,
    GATE_MODEL_ODDS,
    JITTER,
    LIKELY,
    LOOSE_PASS_CHANCE,
    TRIES_OF_AN_END,
)
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import Outcome, outcome_of, outcome_of_move
from trainbisect.values.metric import Failure, FailureKind, Metric, Value, deciding, is_number
from trainbisect.values.records.comparison import Comparison

BASE, HEAD = 0, 1
Run = Mapping[str, Reading]  # by metric

_FAIR_LOOK = 20  # runs spent on a question that cannot change the gate's answer
_NOT_MEASURED = Failure(FailureKind.NO_METRIC, "not measured")


def compare(
    measure: Callable[[Sequence[int], Sequence[Metric]], Sequence[Run]],
    metrics: Sequence[Metric],
    settings: Settings,
    known: Sequence[Sequence[Run]] = (),
    at_once: int = 1,
) -> tuple[Comparison, ...]:
    """`measure` runs the base (0) or the head (1) on each of up to `at_once` workers, or gives no run to end it all.

    Its runs must be full evidence of the metrics that it is given, which are those still waited for. `known` holds
    earlier pairs of runs, the base's first, which cost no budget.
    """
    gated = sum(metric.tolerance is not None for metric in metrics)
    judges = [_Judge(metric, settings, gated) for metric in metrics]

    def add(sides: Sequence[int], runs: Sequence[Run], is_randomised: bool) -> None:
        for side, run in zip(sides, runs, strict=True):
            for judge in (each for each in judges if each.metric.name in run):
                judge.add(replace(run[judge.metric.name], drawn_against=1 - side if is_randomised else None))

    for pair in known:
        add((BASE, HEAD), pair, is_randomised=False)
    made = 0
    while made < settings.max_measurements and (awaited := _awaited(judges, made + 2 * len(known))):
        # A revision's first run may be unlike its others, so it is never one that is bet on.
        is_randomised = bool(known) or made > HEAD
        turns = range(made, min(made + at_once, settings.max_measurements))
        sides = [toss(settings.seed, BASE, HEAD, turn) for turn in turns] if is_randomised else [made]
        if not (runs := measure(sides, awaited)):
            break
        add(sides, runs, is_randomised)
        made += len(sides)
    return tuple(judge.comparison() for judge in judges)


def _awaited(judges: Sequence["_Judge"], runs: int) -> list[Metric]:
    gated = [judge for judge in judges if judge.metric.tolerance is not None]
    alarm = any(judge.outcome in (Outcome.WORSE, Outcome.BROKEN) for judge in gated)
    if runs >= _FAIR_LOOK and (alarm or not (gated or any(judge.may_be_broken for judge in judges))):
        return []
    metrics = deciding([judge.metric for judge in judges])
    # A NaN fails the gate in any metric.
    return [each.metric for each in judges if not each.is_done and (each.metric in metrics or each.may_be_broken)]


class _Judge:
    """One metric's readings, and what they show so far."""

    def __init__(self, metric: Metric, settings: Settings, gated: int) -> None:
        """The risk of a false alarm is shared among the `gated` metrics."""
        self.metric = metric
        self.outcome = Outcome.UNCLEAR
        self.is_done = False  # more runs are not worth making for this metric
        self._settings = replace(settings, noisy=settings.noisy if metric.noisy is None else metric.noisy)
        self._shares = max(gated, GATE_BET_ODDS)
        self._table = Table(HEAD)
        self._all: list[Reading] = []  # also those that the table leaves out
        self._models: dict[Likelihood, tuple[Belief, Bet]] = {}
        self._lost_bets = 0
        self._runs = 0  # a pair is one, though the first gives two readings
        self._is_proved_worse = False
        self._ruled_out: float | None = None
        self._value: Belief | None = None  # under the likelihood that fits the metric's value
        self._reason = ""

    def add(self, reading: Reading) -> None:
        numbers = [each for each in self._table.readings if is_number(each.value)]
        if numbers and is_number(reading.value) and reading.is_in_turns != self._table.is_in_turns:
            self._lost_bets += any(each.randomised_between for each in numbers)
            alike = [each for each in self._all if each.fits_model_of(reading.is_in_turns)]
            self._table, self._models, self._runs = Table(HEAD), {}, 0
            self._keep(alike)
            self.outcome, self.is_done, self._value = Outcome.UNCLEAR, False, None
        self._all.append(reading)
        self._keep([reading])
        if self._table.at(BASE) and self._table.at(HEAD):
            self._reason, self._value, self._is_proved_worse, self._ruled_out = "", None, False, None
            self.outcome, self.is_done = self._judge()

    def _keep(self, readings: Sequence[Reading]) -> None:
        self._runs += len(readings)
        for reading in readings:
            for each in reading.with_mirror_at(1 - reading.position):
                self._table.add(each)

    @property
    def may_be_broken(self) -> bool:
        return any(not isinstance(value, Failure) and not is_number(value) for value in self._table.at(HEAD))

    def comparison(self) -> Comparison:
        runs = self._runs
        reason = (self._reason or f"{runs} runs were not enough to tell") if self.outcome is Outcome.UNCLEAR else ""
        base, head = self._usual_values
        result = Comparison(self.metric, base, head, None, None, self.outcome, runs, reason)
        if not (is_number(base) and is_number(head)):
            return result
        if not isinstance(self._value, NoisyBelief):
            change = 0.0 if same(base, head) else (head - base) / abs(base) if base else None
            return replace(result, change=change, interval=None if change is None else (change, change))
        before, after = typical_values(self._table.readings, BASE, HEAD)
        result = replace(result, for_noise=self.outcome is Outcome.UNCLEAR and not self._reason)
        if self.outcome is Outcome.SAME:
            result = replace(result, is_proved_worse=self._is_proved_worse, ruled_out=self._ruled_out)
        if before == 0:
            return replace(result, base=before, head=after)
        posterior, tail = self._value.posterior, (1 - self._settings.confidence) / 2
        per_unit = (posterior.scale.unit or abs(before)) / abs(before)
        change, low, high = (posterior.scale.relative(posterior.quantile(q)) * per_unit for q in (0.5, tail, 1 - tail))
        # The head as it would be beside that base: its own median also holds whatever the machine did meanwhile.
        return replace(result, base=before, head=before + change * abs(before), change=change, interval=(low, high))

    @property
    def _usual_values(self) -> list[Value]:
        return [self._table.usual_at(side) if self._table.at(side) else _NOT_MEASURED for side in (BASE, HEAD)]

    def _judge(self) -> tuple[Outcome, bool]:
        base, head = self._usual_values
        for name, value in (("base", base), ("head", head)):
            if isinstance(value, Failure) and not value.is_evidence:
                self._reason = f"the {name} cannot be measured: {value.signature}"
                return Outcome.UNCLEAR, True
        tries = min(len(self._table.at(side)) for side in (BASE, HEAD))
        if isinstance(base, Failure) and isinstance(head, Failure):
            self._reason = f"both revisions fail: {head.signature}"
            return Outcome.UNCLEAR, tries >= 2 * TRIES_OF_AN_END - 1
        if not is_number(head) and same(base, head):
            return Outcome.SAME, tries >= 2
        verdict = Outcome.UNCLEAR, len(self._table.readings) >= _FAIR_LOOK
        failures = []
        for likelihood in likelihoods_for(self._table, bool(self._settings.noisy) or self._table.varies):
            if likelihood not in self._models:
                belief = likelihood.belief(self._table, self._settings)
                self._models[likelihood] = belief, belief.bet((BASE, HEAD), 0)
            belief, bet = self._models[likelihood]
            if isinstance(belief, FailureBelief):
                failures.append((belief, bet))
            else:
                # A metric that might have been exact has had one bet already.
                is_second = not isinstance(likelihood, Exact) and not self._settings.noisy
                self._value, verdict = belief, self._judge_value(belief, bet, self._odds_for_alarm(is_second))
        if verdict[0] is Outcome.WORSE:
            return verdict
        self._reason = "" if self._value else "one revision always failed, but the other failed too at times"
        doubts = [each for each in (self._judge_failure(*model) for model in failures) if each]
        proved = next((each for each in doubts if each[0] is not Outcome.UNCLEAR), None)
        return proved or ((Outcome.UNCLEAR, all(is_done for _, is_done in doubts)) if doubts else verdict)

    def _judge_value(self, belief: Belief, bet: Bet, odds_for_alarm: float) -> tuple[Outcome, bool]:
        base, head = self._usual_values
        risk, direction = 1 - self._settings.confidence, self.metric.direction
        tolerance = self._settings.min_effect or 0.0 if self.metric.tolerance is None else self.metric.tolerance
        if isinstance(belief, NoisyBelief):  # with no tolerance at all, noise could never be told from a worsening
            tolerance = tolerance or DEFAULT_MIN_EFFECT
        moves = {rises: (tolerance if rises else -tolerance,) for rises in (True, False)}
        sure = GATE_MODEL_ODDS / (GATE_MODEL_ODDS + risk)
        for rises, effects in moves.items():
            if differ(belief, bet, Question(effects, 0.0, sure, 0.5, odds_for_alarm)) is PairAnswer.DIFFERENT:
                are_numbers = is_number(base) and is_number(head)
                return outcome_of_move(rises, direction) if are_numbers else outcome_of(base, head, direction), True
        worse: Effects = tuple(moves[up][0] for up in moves if outcome_of_move(up, direction) is not Outcome.BETTER)
        if not self._rules_out(belief, bet, worse):
            loose = self.metric.loose_tolerance or 0.0
            is_plain = loose > tolerance and belief.chance_of_change * belief.chance_of(worse) < LOOSE_PASS_CHANCE
            if not (is_plain and self._rules_out(belief, bet, tuple(math.copysign(loose, each) for each in worse))):
                return Outcome.UNCLEAR, False
            self._ruled_out = loose
        is_worse = len(worse) == 1 and belief.chance_of((math.copysign(JITTER, worse[0]),)) >= 1 - risk
        if isinstance(belief, NoisyBelief) and is_worse:
            self._is_proved_worse = bet.odds_of_change >= odds_needed(self._settings.confidence, self._lost_bets)
        # What looks like an improvement gets a little longer to prove itself, and so does a small slowdown in pairs.
        is_open = any(belief.chance_of(effects) > 0.5 for effects in moves.values()) or (
            is_worse and self._table.is_in_turns and belief.chance_of_change > LIKELY and not self._is_proved_worse
        )
        return Outcome.SAME, not is_open or len(self._table.readings) >= _FAIR_LOOK

    def _rules_out(self, belief: Belief, bet: Bet, effects: Effects) -> bool:
        risk = 1 - self._settings.confidence
        question = Question(effects, risk, chance_of_effect=1, odds_if_same=1 / risk)
        return differ(belief, bet, question) is PairAnswer.SAME

    def _judge_failure(self, belief: FailureBelief, bet: Bet) -> tuple[Outcome, bool] | None:
        """None where this failure is no news: the head lacks it, or is known to have it no more often than the base."""
        counts, failure = [belief.counts_at(side) for side in (BASE, HEAD)], belief.failure
        side = HEAD if is_number(self._usual_values[BASE]) else BASE  # where the base always fails, it may be mended
        if not counts[side].failed:
            return None
        effects = (max(belief.effects) if side == HEAD else min(belief.effects),)
        odds = self._odds_for_alarm(is_second=True) if counts[side].rate > counts[1 - side].rate else float("inf")
        answer = differ(belief, bet, Question(effects, 1 - self._settings.confidence, odds_if_different=odds))
        if answer is PairAnswer.SAME:
            return None
        what = failure.signature if isinstance(failure, Failure) else failure
        self._reason = f"{counts[HEAD]} runs of the head failed, and {counts[BASE]} of the base ({what})"
        if answer is PairAnswer.MORE_RUNS:
            return Outcome.UNCLEAR, bool(belief.why_hopeless(0))
        if isinstance(failure, Failure) and not failure.is_evidence:
            return Outcome.UNCLEAR, True  # it ended well, so it may only have stopped printing the metric
        return Outcome.BROKEN if side == HEAD else Outcome.FIXED, True

    def _odds_for_alarm(self, is_second: bool) -> float:
        return self._shares * odds_needed(self._settings.confidence, earlier_bets=is_second + self._lost_bets)
