import itertools
import math
from dataclasses import replace

import pytest

from tests.search.benches import CRASH, NO_DEPENDENCY, NO_LOSS, Bench, flaky, levels, rounded, unsteady
from trainbisect.search.comparison import compare
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import TimingGroup
from trainbisect.values.metric import Direction, Failure, FailureKind, Metric

SPEED = Metric("samples_per_second", Direction.HIGHER_IS_BETTER, noisy=True, tolerance=0.1)
LOSS = Metric("eval_loss", Direction.LOWER_IS_BETTER, tolerance=0.02)
NO_EVAL_LOSS = Failure(FailureKind.NO_METRIC, "no eval_loss")


def together(benches, **settings):
    def measure(sides, awaited):
        return [{metric.name: bench(side) for metric, bench in benches.items()} for side in sides]

    return compare(measure, list(benches), Settings(**settings))


def alone(metric, base, head, noise=0.0, seed=0, machine=None, **settings):
    return together({metric: Bench(levels(base, {1: head}), noise, seed, machine)}, seed=str(seed), **settings)[0]


@pytest.mark.parametrize(("noise", "machine"), [(0.08, None), (0.05, unsteady)])
def test_a_revision_is_the_same_as_itself_in_few_runs(noise, machine):
    results = [alone(SPEED, 100.0, 100.0, noise, seed, machine) for seed in range(60)]
    assert {result.outcome for result in results} == {Outcome.SAME}
    assert sum(result.runs for result in results) / len(results) < 22


def test_the_order_of_runs_follows_from_the_seed():
    def order(seed):
        bench = Bench(levels(100.0), 0.05)
        together({SPEED: bench}, seed=seed)
        return tuple(bench.positions[:9])

    assert order("a") == order("a")
    assert len({order(str(seed)) for seed in range(10)}) > 7


@pytest.mark.parametrize(
    ("direction", "head", "outcome"),
    [
        (Direction.HIGHER_IS_BETTER, 70.0, Outcome.WORSE),
        (Direction.HIGHER_IS_BETTER, 140.0, Outcome.BETTER),
        (Direction.HIGHER_IS_BETTER, 96.0, Outcome.SAME),
        (Direction.LOWER_IS_BETTER, 140.0, Outcome.WORSE),
        (Direction.UNKNOWN, 70.0, Outcome.CHANGED),
    ],
)
def test_a_noisy_change_is_named_by_direction_and_lies_in_its_interval(direction, head, outcome):
    result = alone(replace(SPEED, direction=direction), 100.0, head, 0.04)
    assert result.outcome is outcome
    assert result.interval[0] < head / 100 - 1 < result.interval[1]
    assert result.head / result.base - 1 == pytest.approx(result.change)


@pytest.mark.parametrize(
    ("base", "head", "outcome"),
    [
        (1.58, 1.66, Outcome.WORSE),
        (1.58, 1.585, Outcome.SAME),
        (1.58, 1.4, Outcome.BETTER),
        (0.0, 4.0, Outcome.WORSE),
        (-2.5, -1.5, Outcome.WORSE),
        (1.58, math.nan, Outcome.BROKEN),
        (1.58, math.inf, Outcome.BROKEN),
        (1.58, CRASH, Outcome.BROKEN),
        (CRASH, 1.58, Outcome.FIXED),
        (math.nan, math.nan, Outcome.SAME),
        (CRASH, CRASH, Outcome.UNCLEAR),
        (1.58, NO_DEPENDENCY, Outcome.UNCLEAR),
    ],
)
def test_exact_values_and_failures_are_judged_in_a_few_runs(base, head, outcome):
    result = alone(LOSS, base, head)
    assert (result.outcome, bool(result.reason)) == (outcome, outcome is Outcome.UNCLEAR)
    assert result.runs <= 13


def test_a_metric_declared_exact_passes_after_one_run_of_each():
    result = alone(replace(LOSS, noisy=False), 1.58, 1.58)
    assert (result.outcome, result.runs, result.change, result.interval) == (Outcome.SAME, 2, 0, (0, 0))


def test_chance_crashes_and_rounded_noise_raise_no_alarm():
    for seed in range(30):
        assert alone(LOSS, 1.58, 1.58, 0, seed, flaky(0.3)).outcome in (Outcome.SAME, Outcome.UNCLEAR)
        assert alone(LOSS, 0.25, 0.25, 0.1, seed, rounded, max_measurements=30).outcome is not Outcome.WORSE


def test_another_failure_of_the_base_excuses_no_crash_of_the_head():
    hiccup, bug = (Failure(FailureKind.CRASH, error) for error in ("hiccup", "bug"))
    values = [iter([hiccup, *[1.58] * 99]), iter([1.58, bug, bug, bug] * 25)]
    runs = itertools.count()

    def measure(sides, awaited):
        return [{LOSS.name: Reading(side, next(values[side]), run=next(runs))} for side in sides]

    assert compare(measure, [LOSS], Settings(max_measurements=120))[0].outcome is Outcome.BROKEN


def crashing(base, head):
    """Each side crashes in the runs that these say, by their number on that side."""
    counts = [itertools.count(), itertools.count()]
    return Bench(lambda side: CRASH if (base, head)[side](next(counts[side])) else 1.58)


def test_a_head_that_crashes_on_every_other_run_is_broken():
    assert together({LOSS: crashing(lambda n: False, lambda n: n % 2)})[0].outcome is Outcome.BROKEN


def test_a_head_that_often_ends_without_the_metric_does_not_pass():
    bench = Bench(lambda side: NO_LOSS if side and bench.positions.count(side) % 2 else 1.58)
    (result,) = together({LOSS: bench})
    assert (result.outcome, result.reason.endswith("(no loss)")) == (Outcome.UNCLEAR, True)


def test_a_nan_in_a_metric_that_no_gate_judges_is_proved_before_the_gate_passes():
    other = Metric("train_loss", Direction.LOWER_IS_BETTER)
    results = together({LOSS: Bench(levels(1.58)), other: Bench(levels(3.0, {1: math.nan}))})
    assert [result.outcome for result in results] == [Outcome.SAME, Outcome.BROKEN]


def test_a_head_that_crashed_once_is_never_called_the_same():
    (result,) = together({LOSS: crashing(lambda n: False, lambda n: n == 1)})
    assert result.outcome is Outcome.UNCLEAR
    assert result.reason.startswith("1 of ")
    assert result.runs < 40


@pytest.mark.parametrize("head", [lambda n: n % 2, lambda n: False], ids=["both", "base"])
def test_crashes_that_the_base_has_too_fail_no_gate(head):
    assert together({LOSS: crashing(lambda n: n % 2, head)})[0].outcome is Outcome.SAME


def test_a_certain_alarm_ends_the_runs_after_a_fair_look_at_the_rest():
    speed, loss = together({SPEED: Bench(levels(100.0), 0.4), LOSS: Bench(levels(1.58, {1: math.nan}))})
    assert (speed.outcome, loss.outcome, loss.runs) == (Outcome.UNCLEAR, Outcome.BROKEN, 20)


def test_a_metric_that_no_gate_judges_costs_no_runs():
    speed, loss = together({replace(SPEED, tolerance=None): Bench(levels(100.0), 0.3), LOSS: Bench(levels(1.58))})
    assert (speed.outcome, loss.outcome, loss.runs) == (Outcome.UNCLEAR, Outcome.SAME, 9)


@pytest.mark.parametrize("budget", [0, 1, 2, 3, 9])
def test_a_spent_budget_is_unclear(budget):
    result = alone(SPEED, 100.0, 90.0, 0.2, max_measurements=budget)
    assert (result.outcome, result.runs) == (Outcome.UNCLEAR, budget)


def test_a_metric_that_the_runs_do_not_give_is_unclear():
    (result,) = compare(
        lambda sides, _: [{LOSS.name: Reading(side, NO_EVAL_LOSS)} for side in sides], [LOSS], Settings()
    )
    assert (result.outcome, "no eval_loss" in result.reason) == (Outcome.UNCLEAR, True)


def test_a_crash_is_not_forgotten_when_pairs_give_way_to_runs_in_a_row():
    in_turns = [
        Reading(side, 100.0 + run / 9, TimingGroup(partners=("a", "b")), run) for run in (1, 2) for side in (0, 1)
    ]
    earlier = [*in_turns, Reading(0, 100.5, TimingGroup(partners=("a", "b")), 3), Reading(1, CRASH)]
    known = [[{SPEED.name: each} for each in earlier[at : at + 2]] for at in (0, 2, 4)]
    bench = Bench(levels(100.0), 0.01)
    (result,) = compare(
        lambda sides, _: [{SPEED.name: bench(side)} for side in sides], [SPEED], Settings(max_measurements=12), known
    )
    assert result.outcome is Outcome.UNCLEAR
    assert "runs of the head failed" in result.reason


@pytest.mark.parametrize("seed", range(5))
def test_a_loose_tolerance_passes_only_what_looks_unchanged(seed):
    loose = replace(SPEED, tolerance=0.03, loose_tolerance=0.25)
    same, slower = (alone(loose, 100.0, head, 0.08, seed) for head in (100.0, 82.0))
    assert (same.outcome, same.ruled_out) == (Outcome.SAME, 0.25)
    assert same.runs < alone(replace(SPEED, tolerance=0.03), 100.0, 100.0, 0.08, seed).runs
    assert slower.outcome is Outcome.WORSE
