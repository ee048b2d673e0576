"""The stated confidence holds on any machine: the speeds are fixed first, and only the coin is left to chance."""

import itertools
import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.search.benches import CRASH, Bench, blamed, levels
from trainbisect.search.comparison import compare
from trainbisect.search.likelihoods.failures import Failures
from trainbisect.search.likelihoods.noisy import Noisy
from trainbisect.search.locate import locate
from trainbisect.search.risk import odds_needed
from trainbisect.search.table import Table
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import Outcome
from trainbisect.values.metric import Direction, Metric, kind_of
from trainbisect.values.records.search import Verdict

# At 99% a test would need thousands of searches to see the rate at all.
CONFIDENCE, COINS = 0.9, 40
MOST_WRONG = 11  # of 40: a true rate of 10% gives more once in 2,600 tries
SPEED = Metric("speed", Direction.HIGHER_IS_BETTER, tolerance=0.1)

speeds = st.sampled_from([1.0, 0.85, 0.5, 3.0]) | st.floats(0.3, 3.0)
machines = st.lists(speeds, min_size=1, max_size=24)
few = settings(max_examples=10, deadline=None, derandomize=True)


def on(machine, history):
    return Bench(history, machine=lambda value, run, rng: value * machine[run % len(machine)])


def options(coin, noisy):
    return Settings(CONFIDENCE, max_measurements=24, noisy=noisy, seed=str(coin))


@few
@given(machines, st.sampled_from([None, False, True]), st.sampled_from([1, 4]))
@example([1.0, 0.85, 0.85, 1.0], True, 1)  # in step with a fixed ABBA order
@example([1.0, 0.85, 0.85, 1.0], None, 4)
def test_no_machine_gets_a_commit_blamed_more_often_than_stated(machine, noisy, length):
    findings = (locate(length, on(machine, levels(100.0)), options(coin, noisy)) for coin in range(COINS))
    assert sum(bool(blamed(finding)) for finding in findings) <= MOST_WRONG


@few
@given(machines, st.sampled_from([None, True]))
@example([1.0, 1 / 0.85, 1 / 0.85, 1.0], None)  # it would cancel the change in a fixed ABBA order
def test_no_machine_hides_a_change_more_often_than_stated(machine, noisy):
    findings = (locate(4, on(machine, levels(100.0, {2: 85.0})), options(coin, noisy)) for coin in range(COINS))
    assert sum(finding.verdict is Verdict.NO_CHANGE for finding in findings) <= MOST_WRONG


@few
@given(machines, st.sampled_from([100.0, 75.0]))
@example([1.0, 0.85, 0.85, 1.0], 100.0)
def test_no_machine_fools_a_gate_more_often_than_stated(machine, head):
    def outcome(coin):
        bench = on(machine, levels(100.0, {1: head}))
        return compare(lambda sides, _: [{"speed": bench(side)} for side in sides], [SPEED], options(coin, None))[
            0
        ].outcome

    wrong = Outcome.WORSE if head == 100 else Outcome.SAME
    assert sum(outcome(coin) is wrong for coin in range(COINS)) <= MOST_WRONG


def bet_on(readings, likelihood):
    return likelihood.belief(Table(1, readings), Settings()).bet((0, 1), 0)


def every_draw(values, step=0.0):
    """The readings for each way in which the coin can fall. The first run of each side is not drawn."""
    for tosses in itertools.product((0, 1), repeat=len(values) - 2):
        yield [
            Reading(side, value if value is CRASH else value * math.exp(side * step), run=run, drawn_against=against)
            for run, (side, value) in enumerate(zip((0, 1, *tosses), values, strict=True))
            for against in [1 - side if run > 1 else None]
        ]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(speeds, min_size=7, max_size=7), st.sampled_from([0.0, 0.1, 0.4]))
def test_the_bets_on_a_noisy_metric_are_fair_over_all_tosses(values, step):
    odds = []
    for readings in every_draw(values, step):
        bet = bet_on(readings, Noisy())
        odds.append(bet.odds_against((math.expm1(0.1) / 2,)) if step else bet.odds_of_change)
    mean = sum(odds) / len(odds)
    assert mean <= 1 + 1e-9 if step > 0.1 else mean == pytest.approx(1)


@given(st.lists(st.sampled_from([1.0, CRASH]), min_size=3, max_size=7))
def test_the_bet_on_failures_is_fair_over_all_tosses(values):
    odds = [bet_on(readings, Failures(kind_of(CRASH))).odds_of_change for readings in every_draw([*values, CRASH])]
    assert sum(odds) / len(odds) == pytest.approx(1)


def test_all_the_bets_of_a_search_together_risk_no_more_than_stated():
    assert 0.0099 < sum(1 / odds_needed(0.99, earlier) for earlier in range(1000)) <= 0.01
