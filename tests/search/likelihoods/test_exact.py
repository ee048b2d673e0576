import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.benches import CRASH, NO_DEPENDENCY, OTHER_CRASH, Bench, blamed, flaky, levels, rounded, suspects
from trainbisect.search.locate import locate
from trainbisect.search.types import Settings
from trainbisect.values.records.search import Verdict

quick = settings(max_examples=60, deadline=None, derandomize=True)


@quick
@given(st.integers(1, 829), st.sampled_from([None, False]), st.sampled_from([1.0, 0.0, -3.5, 1e300]))
def test_any_culprit_among_829_takes_at_most_20_runs(culprit, noisy, after):
    bench = Bench(levels(65536.0, {culprit: after}))
    finding = locate(829, bench, Settings(noisy=noisy))
    assert (finding.verdict, blamed(finding), finding.noise) == (Verdict.FOUND, [culprit], 0)
    assert (finding.steps[0].before, finding.steps[0].after, finding.steps[0].share) == (65536, after, 1)
    assert len(bench.readings) <= 20


@quick
@given(st.data())
def test_the_suspects_are_exactly_those_that_broken_revisions_hide(data):
    length = data.draw(st.integers(2, 24))
    culprit = data.draw(st.integers(1, length))
    broken = data.draw(st.sets(st.integers(1, length - 1)))
    history = levels(3.25, {culprit: 7.5})
    finding = locate(length, Bench(lambda at: CRASH if at in broken else history(at)), Settings())
    last_good = max(at for at in range(culprit) if at not in broken)
    first_bad = min(at for at in range(culprit, length + 1) if at not in broken)
    assert suspects(finding) == [tuple(range(last_good + 1, first_bad + 1))]
    assert finding.verdict is (Verdict.FOUND if first_bad - last_good == 1 else Verdict.INCONCLUSIVE)


@quick
@given(st.sets(st.integers(1, 200), min_size=1, max_size=8))
def test_every_step_of_a_staircase_is_found_with_its_share(culprits):
    finding = locate(200, Bench(lambda at: 2.0 + 3 * sum(at >= culprit for culprit in culprits)), Settings())
    assert blamed(finding) == sorted(culprits)
    assert [step.share for step in finding.steps] == pytest.approx([1 / len(culprits)] * len(culprits))


def test_a_third_value_is_followed_even_when_it_lies_outside_the_ends():
    finding = locate(300, Bench(levels(3.017, {140: 12.069, 151: 1.724})), Settings())
    assert [(s.suspects, s.before, s.after) for s in finding.steps] == [
        ((140,), 3.017, 12.069),
        ((151,), 12.069, 1.724),
    ]
    assert finding.verdict is Verdict.FOUND


def test_a_long_broken_stretch_is_not_tried_commit_by_commit():
    bench = Bench(levels(1.5, {300: CRASH, 600: 2.5}))
    assert suspects(locate(829, bench, Settings())) == [tuple(range(300, 601))]
    assert len(bench.readings) < 50


def test_float_jitter_is_no_change_and_hides_none():
    flat = locate(829, Bench(levels(1.58), noise=1e-6), Settings())
    assert (flat.verdict, flat.ruled_out) == (Verdict.NO_CHANGE, 0)
    assert blamed(locate(829, Bench(levels(1.58, {9: 1.581}), noise=1e-6), Settings())) == [9]


def test_steps_below_the_smallest_effect_are_ignored():
    history = levels(100.0, {10: 101.0, 50: 130.0})
    assert blamed(locate(99, Bench(history), Settings(min_effect=0.05))) == [50]
    finding = locate(99, Bench(history), Settings(min_effect=0.5))
    assert (finding.verdict, finding.ruled_out) == (Verdict.NO_CHANGE, 0.5)


@pytest.mark.parametrize("min_effect", [None, 0.2])
def test_a_value_that_changes_at_every_commit_is_one_slope(min_effect):
    bench = Bench(lambda at: 100 + at / 7)
    finding = locate(829, bench, Settings(min_effect=min_effect))
    assert (finding.verdict, [step.gradual for step in finding.steps]) == (Verdict.INCONCLUSIVE, [True])
    assert "gradually" in finding.reason
    assert len(bench.readings) < 25


def test_a_large_step_is_found_among_tiny_changes_at_every_commit():
    finding = locate(829, Bench(lambda at: (3 if at < 333 else 12) + random.Random(at).random() / 500), Settings())
    assert (finding.verdict, blamed(finding), len(finding.notes)) == (Verdict.FOUND, [333], 1)


@pytest.mark.parametrize(("noise", "noisy"), [(0, None), (0, False), (0.1, None), (0.1, True)])
@pytest.mark.parametrize("odd", [math.nan, math.inf, CRASH])
def test_beginning_or_ceasing_to_give_a_number_is_a_change(odd, noise, noisy):
    for history in (levels(0.688, {41: odd}), levels(odd, {41: 0.688})):
        finding = locate(100, Bench(history, noise), Settings(noisy=noisy))
        assert (finding.verdict, blamed(finding)) == (Verdict.FOUND, [41])
        assert str(odd) in (str(finding.steps[0].before), str(finding.steps[0].after))


def test_only_the_error_of_the_failing_end_counts():
    finding = locate(100, Bench(levels(1.5, {45: OTHER_CRASH, 55: 1.5, 80: CRASH})), Settings())
    assert (blamed(finding), finding.steps[0].after) == ([80], CRASH)


@pytest.mark.parametrize(
    ("good", "bad", "reason"),
    [(CRASH, CRASH, "both ends"), (NO_DEPENDENCY, 1.0, "good end"), (1.0, NO_DEPENDENCY, "bad end")],
)
def test_unusable_ends_are_inconclusive_and_say_why(good, bad, reason):
    finding = locate(50, Bench(levels(good, {20: bad})), Settings())
    assert (finding.verdict, finding.steps) == (Verdict.INCONCLUSIVE, ())
    assert reason in finding.reason


@pytest.mark.parametrize("result", [CRASH, math.nan])
def test_a_flaky_result_gets_no_commit_blamed(result):
    for seed in range(100):
        assert not blamed(locate(100, Bench(levels(1.58), seed=seed, machine=flaky(0.4, result)), Settings()))


def test_rounded_noise_that_happens_to_repeat_gets_no_commit_blamed():
    for seed in range(30):
        bench = Bench(levels(0.25), 0.1, seed, rounded)
        assert not blamed(locate(100, bench, Settings(max_measurements=50)))


def test_a_metric_declared_exact_that_does_not_repeat_is_searched_as_noisy():
    finding = locate(100, Bench(levels(100.0, {37: 70.0}), 0.02), Settings(noisy=False))
    assert blamed(finding) == [37]
    assert finding.noise > 0.005


def test_a_spent_budget_leaves_the_culprit_among_unsettled_suspects():
    bench = Bench(levels(1.5, {77: 2.5}))
    finding = locate(829, bench, Settings(max_measurements=6))
    assert (finding.verdict, finding.steps[0].settled, len(bench.readings)) == (Verdict.INCONCLUSIVE, False, 6)
    assert 77 in finding.steps[0].suspects
    assert "--max-measurements" in finding.reason


def test_a_prior_saves_runs_when_right_and_costs_little_when_wrong():
    def runs(culprit):
        bench = Bench(levels(1.5, {culprit: 2.5}))
        prior = [1.0 if at % 100 == 0 else 1e-12 for at in range(1, 830)]
        assert blamed(locate(829, bench, Settings(), prior=prior)) == [culprit]
        assert {culprit - 1, culprit} <= set(bench.positions)
        return len(bench.readings)

    assert runs(300) <= 16
    assert runs(333) <= 21
