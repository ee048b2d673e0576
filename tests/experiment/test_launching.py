"""Forks steer and new interpreters prove. Whatever the forks give, the verdict is that of cold runs."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.in_process import InProcess, culprits
from tests.search.benches import CRASH
from trainbisect.values.change import Outcome
from trainbisect.values.launch import Launcher
from trainbisect.values.measurement import WALL_SECONDS
from trainbisect.values.metric import Direction, Failure, Metric
from trainbisect.values.records.search import Verdict

COLD, PRELOADED, FORKED = Launcher
TIME = Metric("step_ms", Direction.LOWER_IS_BETTER, noisy=True, tolerance=0.1)


def call(metric, value, noise=0.0, seed=0, **options):
    """`value` takes the position and the launcher."""
    chance = random.Random(seed)

    def run(revision, launcher):
        result = value(int(revision.id), launcher)
        return result if isinstance(result, Failure) else {metric: result * chance.lognormvariate(0, noise)}

    return InProcess(run, metric, seed=str(seed), **options)


def launchers(runs):
    return Counter(run.timing_group.launcher for run in runs)


@pytest.mark.parametrize(("metric", "noise"), [("loss", 0), ("step_ms", 0.01)])
def test_only_the_ends_and_the_two_sides_run_cold_and_no_fork_is_part_of_the_proof(metric, noise):
    search = call(metric, lambda at, _: 100 + 80 * (at >= 333), noise)
    assert culprits(search.find(829)) == [333]
    assert launchers(search.measurements)[COLD] == 4
    randomised = launchers(run for run in search.measurements if run.drawn_against)
    assert randomised.keys() == {PRELOADED}
    assert randomised[PRELOADED] >= 7


@given(st.integers(1, 40), st.integers(1, 41), st.sampled_from([1.0, 2.5, 7.0, math.nan, CRASH]), st.integers(0, 40))
def test_forks_that_lie_cannot_change_an_exact_verdict(culprit, false_culprit, lie, lies_until):
    def value(at, launcher):
        if launcher is FORKED:
            return lie if at < lies_until else 1 + 1.5 * (at >= false_culprit)
        return 1 + 1.5 * (at >= culprit)

    result = call("loss", value).find(40)
    assert (result.verdict, culprits(result), result.changes[0].values) == (Verdict.FOUND, [culprit], (1, 2.5))


@pytest.mark.parametrize("false_culprit", [1, 7, 33, 41])
def test_a_step_that_only_forks_have_is_not_blamed(false_culprit):
    search = call("step_ms", lambda at, how: 100 + 50 * (at >= (false_culprit if how is FORKED else 20)), 0.01)
    assert culprits(search.find(40)) == [20]


@pytest.mark.parametrize(("metric", "noise", "size"), [("loss", 0, 50), ("step_ms", 0.01, 80), ("step_ms", 0.02, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_warm_runs_show_at_a_later_commit_is_blamed_where_cold_runs_have_it(metric, noise, size, seed):
    """One commit sets a variable before an import, and a later one replaces that with a call to the same effect."""
    search = call(metric, lambda at, how: 100 + size * (at >= (10 if how is COLD else 30)), noise, seed)
    assert culprits(search.find(40)) == [10]


def flaky(seed, begins):
    """Half of the runs crash from `begins(launcher)` on. The first two of the bad end show both outcomes."""
    chance, first = random.Random(seed), [CRASH, 1.0]

    def value(at, launcher):
        if at == 100 and first:
            return first.pop(0)
        return CRASH if at >= begins(launcher) and chance.random() < 0.5 else 1.0

    return call("loss", value, seed=seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_crash_that_comes_and_goes_in_cold_runs_is_narrowed_down_with_forks(seed):
    search = flaky(seed, lambda launcher: 61)
    assert culprits(search.find(100)) == [61]
    between = [run for run in search.measurements if not run.drawn_against and run.revision not in ("0", "100")]
    assert launchers(between).keys() == {FORKED}


@pytest.mark.parametrize("in_forks", [0, 20, 60, 62, 90, 101])
@pytest.mark.parametrize("seed", range(3))
def test_forks_that_begin_to_crash_at_another_commit_do_not_move_the_blame(in_forks, seed):
    assert culprits(flaky(seed, lambda launcher: in_forks if launcher is FORKED else 61).find(100)) == [61]


def test_noise_that_one_repeat_missed_is_noticed_before_its_steps_are_searched():
    def value(at, _):
        return 2 + (at >= 333) + (0 if at in (0, 829) else chance.gauss(0, 1e-3))

    chance = random.Random(0)
    search = call("loss", value)
    assert culprits(search.find(829)) == [333]
    assert launchers(search.measurements)[FORKED] <= 4


def test_a_time_that_falls_to_zero_is_found():
    assert culprits(call("wait_seconds", lambda at, _: 512.0 * (at < 20)).find(40)) == [20]


def test_a_value_that_all_forks_share_by_chance_gets_no_commit_blamed():
    def blamed(seed):
        chance = random.Random(seed)
        in_forks = [chance.choice([1.5, 1.8]) for _ in range(2)]
        search = call(
            "loss",
            lambda at, how: in_forks[at] if how is FORKED else chance.choice([1.5, 1.8]),
            seed=seed,
            max_measurements=24,
        )
        return len(culprits(search.find(1)))

    assert sum(map(blamed, range(200))) <= 2


@pytest.mark.parametrize(("always", "at_start_up"), [(None, 9), (9, 30), (30, 9)])
def test_a_change_that_only_cold_runs_have_is_found_also_beside_another(always, at_start_up):
    def value(at, launcher):
        return 100 * (2 if always and at >= always else 1) * (1.2 if launcher is COLD and at >= at_start_up else 1)

    assert culprits(call("step_ms", value, 0.01).find(40)) == sorted(filter(None, [always, at_start_up]))


@pytest.mark.parametrize(("metric", "noise"), [("loss", 0), ("step_ms", 0.1)])
def test_a_script_s_no_change_is_proved_by_cold_runs(metric, noise):
    for seed in range(4):
        search = call(metric, lambda at, _: 100, noise, seed, min_effect=0.1)
        assert search.find(40).verdict is Verdict.NO_CHANGE
        assert launchers(run for run in search.measurements if run.drawn_against).keys() == {COLD}


def test_a_metric_of_the_whole_process_has_only_cold_runs():
    search = call(WALL_SECONDS, lambda at, _: 10 + 5 * (at >= 9), 0.01)
    assert culprits(search.find(40)) == [9]
    assert launchers(search.measurements).keys() == {COLD}


@pytest.mark.parametrize(("built_in", "launcher"), [(False, COLD), (True, PRELOADED)])
@pytest.mark.parametrize(("head", "outcome"), [(100, Outcome.SAME), (150, Outcome.WORSE)])
def test_a_gate_rests_on_new_interpreters_and_for_a_script_on_cold_ones(built_in, launcher, head, outcome):
    gate = call("step_ms", lambda at, _: head if at else 100, 0.01, built_in=built_in)
    assert gate.compare(TIME)[0].outcome is outcome
    assert launchers(gate.measurements[2:]).keys() == {launcher}


def test_a_warm_run_that_crashes_is_not_held_against_the_head():
    gate = call("step_ms", lambda at, launcher: 100 if launcher is COLD else CRASH, 0.01, built_in=True)
    assert gate.compare(TIME)[0].outcome is Outcome.SAME
    assert launchers(gate.measurements)[PRELOADED] == 1


@given(st.integers(2, 30), st.sampled_from([1.0, CRASH]))
def test_no_launcher_goes_past_the_limit_on_measurements(limit, in_forks):
    search = call("loss", lambda at, how: in_forks if how is FORKED else 1 + at // 20, max_measurements=limit)
    search.find(200)
    assert min(limit, 15) <= len(search.measurements) <= limit
