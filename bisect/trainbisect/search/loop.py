"""The search under one likelihood. Any run may steer it, and only the pair test decides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.belief import Belief, Likelihood
from trainbisect.search.glance import glance
from trainbisect.search.likelihoods.choice import likelihoods_for
from trainbisect.search.pair_test import Bet, PairAnswer, Question, differ
from trainbisect.search.risk import Risk, Stake, odds_needed
from trainbisect.search.runs import Runs
from trainbisect.search.thresholds import LIKELY, LOOSE_RISK, MOST_RUNS_OF_A_GLANCE, MOST_RUNS_OF_A_PART
from trainbisect.search.types import MetricResult, Positions, Request, Step
from trainbisect.values.change import relative_change
from trainbisect.values.evidence import Evidence
from trainbisect.values.progress import Phase, Progress

_MAY_MATTER = 0.25  # the chance that a change is worth finding, from which it is looked for
_REFUTED = 1 / 30  # the share of its stake that a bet on a suspect may lose before the suspect is let go


class Loop:
    def __init__(self, runs: Runs, risk: Risk, likelihood: Likelihood) -> None:
        self._runs, self._risk, self._likelihood = runs, risk, likelihood
        self._table, self._confidence = runs.table, runs.settings.confidence
        self._bets: dict[tuple[Positions, int], Bet] = {}
        self._taken_up_at: dict[Positions, float] = {}  # the odds of each suspect's bet
        self._looks: Counter[Belief] = Counter()  # the rounds that were spent on its ends
        self._stopped = ""  # why the search ended early
        self._fits = True

    def run(self) -> MetricResult | None:
        """None as soon as the likelihood no longer fits, or readings that it went by are left out."""
        while True:
            whole = self._likelihood.belief(self._table, self._runs.settings)
            steps, count = self._steps_in(whole), len(self._table.readings)
            if not steps or not all(step.gradual for step in steps):
                break
            # Noise can look like a slope, so the ends must be proved to differ. Those runs may then reveal a step.
            if self._ends_differ(whole, odds_needed(self._confidence)) is PairAnswer.SAME:
                steps = []
            if not steps or self._stopped or len(self._table.readings) == count:
                break
        return whole.result(steps, self._stopped) if self._fits else None

    def _steps_in(self, belief: Belief) -> list[Step]:
        while self._ends_differ(belief) is PairAnswer.DIFFERENT:
            pair = belief.likely_pair()
            if pair and (step := self._proved(belief, pair)):
                return [step, *(each for side in belief.sides(step) for each in self._steps_in(side))]
            if self._is_refuted(belief, pair) if pair else belief.is_spread:
                steps = [step for half in belief.halves() for step in self._steps_in(half)]
                return steps or (belief.unproved() if self._stopped else belief.slopes())
            if not (self._work_on_proof(belief, pair) if pair else self._narrow(belief)):
                return belief.unproved()
        return []

    def _ends_differ(self, belief: Belief, odds_if_different: float = 0.0) -> PairAnswer:
        """Run the two ends until the pair test answers, or until further runs are not worth making."""
        runs, is_whole, bet = self._runs, belief.ends == self._table.ends, self._bet(belief, belief.ends)
        while True:
            # "No change" must be proved, unless hints show it: those are then dropped, and the question is asked anew.
            is_verdict = is_whole and not runs.has_hints
            risk = 1 - self._confidence if is_verdict else _MAY_MATTER if is_whole else LOOSE_RISK
            odds_if_same = 1 / risk if is_verdict else 0.0
            question = Question(belief.effects, risk, LIKELY, _MAY_MATTER, odds_if_different, odds_if_same)
            if (answer := differ(belief, bet, question)) is not PairAnswer.MORE_RUNS:
                return answer
            self._looks[belief] += 1
            if why := belief.why_hopeless(runs.budget.left):
                # A part with no sign of a change must not cost the steps found elsewhere.
                self._stopped = self._stopped or (why if is_whole else "")
                return answer
            if not is_whole and self._looks[belief] > MOST_RUNS_OF_A_PART:
                return answer
            doubt = belief.chance_of(question.effects) / risk
            count = belief.runs_for(max(doubt, odds_if_same and odds_if_same / bet.odds_against(question.effects)))
            if is_verdict or odds_if_different:
                requests = runs.randomised(belief.ends, Evidence.FULL, count)
            else:
                requests = runs.in_turn(belief.ends, Evidence.HINT, runs.width if is_whole else 1)
            phase = Phase.COMPARING_ENDS if doubt > 1 or not is_verdict else Phase.CHECKING_NO_CHANGE
            progress = Progress(phase if is_whole else Phase.CHECKING_THE_REST, belief.high - belief.low, count)
            if not self._make(belief, requests, replace(progress, proof_runs=count if is_verdict else 0)):
                return answer

    def _narrow(self, belief: Belief) -> bool:
        if not (positions := belief.next_positions(self._runs.width)):
            self._stopped = "too many revisions cannot be measured"
            return False
        proof_runs = belief.runs_for(odds_needed(self._confidence))
        progress = Progress(Phase.NARROWING, belief.suspects, belief.runs_for(belief.suspects) + proof_runs, proof_runs)
        return self._make(belief, self._runs.at(positions, Evidence.HINT), progress)

    def _work_on_proof(self, belief: Belief, pair: Positions) -> bool:
        stake, bet = self._bet_on(belief, pair)
        doubt = (1 - belief.chance_between(pair)) / (1 - self._confidence)
        count = belief.runs_for(max(doubt, stake.odds_needed / bet.odds_of_change))
        # A revision's first run may be unlike its others, so it is never one that is bet on.
        others = [at for at in pair if not self._table.at(at)]
        if not others and self._differs(belief, pair):  # so only a rival for the place is left to rule out
            others = [at for at in belief.next_positions(1) if at not in pair]
        # Runs that skip some work serve only where hints have shown a change that two full runs can then confirm.
        evidence = Evidence.OF_CHANGE if self._runs.has_hints and belief.shows_in_every_run else Evidence.FULL
        requests = self._runs.at(others, Evidence.HINT) if others else self._runs.randomised(pair, evidence, count)
        return self._make(belief, requests, Progress(Phase.CONFIRMING, belief.suspects, count, count))

    def _proved(self, belief: Belief, pair: Positions) -> Step | None:
        if not self._differs(belief, pair) or (chance := belief.chance_between(pair)) < self._confidence:
            return None
        stake, bet = self._bet_on(belief, pair)
        step = belief.proved(pair, min(chance, 1 - (1 - self._confidence) * stake.odds_needed / bet.odds_of_change))
        stake.is_won = self._full_runs_confirm(belief, step)
        return step if stake.is_won else None

    def _full_runs_confirm(self, belief: Belief, step: Step) -> bool:
        """Skipped work can move a step to an innocent revision, so its own two sides need full runs."""
        proof = [each for each in self._table.readings if each.randomised_between == step.sides]
        if all(each.evidence is Evidence.FULL for each in proof):
            return True
        half = (relative_change(*step.values) / 2,)
        for most_runs in (2, MOST_RUNS_OF_A_GLANCE) if self._fits else ():
            if glance(self._runs, step.sides, half, most_runs, belief.noise, Evidence.FULL, Phase.CONFIRMING).is_likely:
                self._goes_on(belief)
                return self._fits
        if self._goes_on(belief):
            self._drop_hints()
        return False

    def _differs(self, belief: Belief, pair: Positions) -> bool:
        stake, bet = self._bet_on(belief, pair)
        question = Question(belief.effects, risk_of_missing=0.0, odds_if_different=stake.odds_needed)
        return differ(belief, bet, question) is PairAnswer.DIFFERENT

    def _is_refuted(self, belief: Belief, pair: Positions) -> bool:
        """Whether the suspect's bet has lost so much that the range is better split."""
        odds = self._bet_on(belief, pair)[1].odds_of_change
        if odds > _REFUTED * self._taken_up_at.setdefault(pair, odds):
            return False
        del self._taken_up_at[pair]
        if self._runs.has_hints and not self._stopped:
            self._drop_hints()
        return belief.has_a_middle

    def _drop_hints(self) -> None:
        self._runs.drop_hints("quick runs chose a suspect that others do not confirm")
        self._fits = False

    def _bet_on(self, belief: Belief, pair: Positions) -> tuple[Stake, Bet]:
        stake = self._risk.stake(pair, (self._table, self._likelihood), len(self._table.readings))
        return stake, self._bet(belief, pair, stake.start)

    def _bet(self, belief: Belief, pair: Positions, start: int = 0) -> Bet:
        if (pair, start) not in self._bets:
            self._bets[pair, start] = belief.bet(pair, start)
        return self._bets[pair, start]

    def _make(self, belief: Belief, requests: Sequence[Request], progress: Progress) -> bool:
        if self._fits and not self._stopped:
            self._runs.make(requests, progress)
        return self._goes_on(belief)

    def _goes_on(self, belief: Belief) -> bool:
        """Take note of the latest runs."""
        runs = self._runs
        self._fits &= runs.table is self._table and self._likelihood in likelihoods_for(runs.table, runs.is_noisy)
        self._stopped = self._stopped or runs.stopped
        if any(map(belief.is_broken, belief.ends)):
            self._stopped = "a revision that worked at first then failed on every run"
        return self._fits and not self._stopped
