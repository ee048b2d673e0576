import itertools
import math
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.benches import CRASH, Bench, OneWorker, blamed, flaky, levels, rounded, suspects, unsteady
from trainbisect.search.locate import locate
from trainbisect.search.types import Reading, Settings
from trainbisect.values.measurement import TimingGroup
from trainbisect.values.records.search import Verdict

NOISY = Settings(noisy=True)


def test_flat_noisy_history_blames_no_commit():
    finding = locate(829, Bench(levels(100.0), 0.03, machine=unsteady), NOISY)
    assert (finding.verdict, finding.steps, finding.ruled_out) == (Verdict.NO_CHANGE, (), 0.05)
    assert 0.015 < finding.noise < 0.06


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data())
def test_a_clear_step_is_found_anywhere_in_a_short_range(data):
    length = data.draw(st.integers(1, 12))
    culprit = data.draw(st.integers(1, length))
    bench = Bench(levels(100.0, {culprit: data.draw(st.sampled_from([30.0, 250.0]))}), 0.05, seed=length)
    assert blamed(locate(length, bench, NOISY)) == [culprit]


def test_a_step_that_dwarfs_the_noise_takes_about_twenty_runs():
    benches = [Bench(levels(100.0, {23: 20.0}), 0.2, seed) for seed in range(100)]
    assert all(blamed(locate(60, bench, NOISY)) == [23] for bench in benches)
    assert sum(len(bench.readings) for bench in benches) / len(benches) < 21


def test_the_culprit_is_confirmed_against_its_parent_in_drawn_runs():
    bench = Bench(levels(100.0, {23: 20.0}), 0.1)
    (step,) = locate(60, bench, NOISY).steps
    drawn = [reading.position for reading in bench.readings if reading.randomised_between == (22, 23)]
    assert len(drawn) >= 7
    assert set(drawn) == {22, 23}
    assert (step.before, step.after, step.share) == pytest.approx((100, 20, 1), rel=0.2)
    assert 0.99 <= step.confidence <= 1


@pytest.mark.parametrize(("before", "after"), [(0.2, 3900), (15, 1289), (0, 50), (50, 0), (-100, -140), (-5, 5)])
def test_huge_zero_and_negative_values_are_searched(before, after):
    for seed in range(3):
        assert blamed(locate(100, Bench(levels(before, {40: after}), 0.08, seed), Settings())) == [40]


def noisy_only_at(level, noise):
    return lambda value, run, rng: value * math.exp(rng.gauss(0, noise if value == level else 0.005))


@pytest.mark.parametrize(("before", "after", "noisy"), [(1600, 38, 1600), (38, 1600, 1600), (15, 1289, 15)])
def test_noise_on_one_side_of_a_step_is_not_chased_as_a_second_step(before, after, noisy):
    benches = [Bench(levels(before, {70: after}), 0, seed, noisy_only_at(noisy, 0.25)) for seed in range(20)]
    findings = [locate(200, bench, NOISY) for bench in benches]
    assert {(finding.verdict, *blamed(finding)) for finding in findings} == {(Verdict.FOUND, 70)}
    assert sum(len(bench.readings) for bench in benches) / len(benches) < 26


def test_a_small_step_on_the_quiet_side_is_found_however_noisy_the_other_is():
    for seed in range(10):
        bench = Bench(levels(1600.0, {70: 38.0, 150: 33.0}), 0, seed, noisy_only_at(1600.0, 0.25))
        assert blamed(locate(200, bench, NOISY)) == [70, 150]


@pytest.mark.parametrize(
    "later", [{200: 80.0, 211: 50.0}, {200: 400.0, 211: 57.0}, {100: 75.0, 400: 55.0, 700: 40.0}], ids=str
)
def test_several_steps_are_each_found_with_their_share(later):
    finding = locate(829, Bench(levels(100.0, later), 0.02), NOISY)
    assert (finding.verdict, blamed(finding)) == (Verdict.FOUND, list(later))
    values = [100.0, *later.values()]
    shares = [(values[i + 1] - values[i]) / (values[-1] - 100) for i in range(len(later))]
    assert [step.share for step in finding.steps] == pytest.approx(shares, rel=0.25)


def test_a_slope_is_reported_as_one_slope_with_no_culprit():
    for seed in range(5):
        finding = locate(829, Bench(lambda at: 100 - 30 * at / 829, 0.02, seed), NOISY)
        assert (finding.verdict, [step.gradual for step in finding.steps]) == (Verdict.INCONCLUSIVE, [True])
        assert "gradually" in finding.reason


@pytest.mark.parametrize("unusable", [CRASH, math.nan])
def test_broken_revisions_are_routed_around_or_listed(unusable):
    assert blamed(locate(100, Bench(levels(100.0, {30: unusable, 70: 100.0, 80: 70.0}), 0.03), NOISY)) == [80]
    hidden = locate(100, Bench(levels(100.0, {38: unusable, 43: 70.0}), 0.03), NOISY)
    assert (hidden.verdict, suspects(hidden)) == (Verdict.INCONCLUSIVE, [tuple(range(38, 44))])


def test_a_long_broken_stretch_does_not_use_up_the_budget():
    bench = Bench(levels(100.0, {300: CRASH, 600: 70.0}), 0.03)
    assert suspects(locate(829, bench, NOISY)) == [tuple(range(300, 601))]
    assert len(bench.readings) < 80


def test_runs_that_crash_by_chance_do_not_hide_the_culprit():
    for seed in range(5):
        assert 40 in locate(100, Bench(levels(100.0, {40: 70.0}), 0.03, seed, flaky(0.15)), NOISY).steps[0].suspects


def test_an_end_that_stops_working_ends_the_search():
    bench = Bench(levels(100.0), 0.05, machine=lambda value, run, rng: value if run < 4 else CRASH)
    finding = locate(100, bench, NOISY)
    assert (finding.verdict, finding.steps) == (Verdict.INCONCLUSIVE, ())
    assert len(bench.readings) < 30


def test_a_rounded_noisy_value_is_still_searched():
    assert blamed(locate(100, Bench(levels(0.24, {40: 0.4}), 0.1, machine=rounded), Settings())) == [40]


@pytest.mark.parametrize("later", [{}, {40: 85.0}], ids=["flat", "step"])
@pytest.mark.parametrize("killed_after", [1, 2, 3, 5, 8, 13])
def test_a_slower_machine_in_a_new_call_is_never_blamed_on_a_commit(later, killed_after):
    bench = Bench(levels(100.0, later), 0.02, killed_after)

    def measure(position, drawn_against):
        reading = bench(position, drawn_against)
        return (
            reading
            if reading.run < killed_after
            else replace(reading, value=reading.value / 2, group=TimingGroup("next"))
        )

    finding = locate(100, OneWorker(measure), NOISY)
    assert (finding.verdict is Verdict.INCONCLUSIVE, blamed(finding)) == (False, list(later))


def test_readings_from_a_journal_may_come_out_of_order_and_from_other_calls():
    for seed in range(4):
        bench, rng = Bench(levels(100.0, {40: 70.0}), 0.03, seed), random.Random(seed)

        def measure(position, drawn_against, bench=bench, rng=rng):
            reading = bench(position, drawn_against)
            old = replace(reading, value=reading.value * 3, group=TimingGroup("old"), run=rng.randrange(20))
            return old if drawn_against is None and rng.random() < 0.3 else reading

        assert blamed(locate(100, OneWorker(measure), NOISY)) == [40]


def test_the_same_readings_lead_to_the_same_requests_and_finding():
    first, second = (Bench(levels(100.0, {500: 90.0}), 0.03, 7, unsteady) for _ in range(2))
    assert locate(829, first, NOISY) == locate(829, second, NOISY)
    assert first.positions == second.positions


def test_known_readings_cost_no_budget_and_leave_only_the_confirmation():
    bench = Bench(levels(100.0, {500: 70.0}), 0.03)
    locate(829, bench, NOISY)
    known = [replace(reading, drawn_against=None) for reading in bench.readings]
    assert blamed(locate(829, bench, replace(NOISY, max_measurements=12), known)) == [500]
    assert set(bench.positions[len(known) :][:7]) == {499, 500}


def test_runs_drawn_for_one_metric_confirm_the_next_too():
    bench = Bench(levels(100.0, {500: 70.0}), 0.03)
    locate(829, bench, NOISY)
    assert blamed(locate(829, bench, replace(NOISY, max_measurements=0), list(bench.readings))) == [500]


@pytest.mark.parametrize("rise", [1.005, 1.02])
def test_a_small_rise_is_found_in_a_loss_that_only_jitters(rise):
    finding = locate(300, Bench(levels(2.0, {77: 2.0 * rise}), 3e-5), Settings())
    assert blamed(finding) == [77]
    assert 1.5e-5 < finding.noise < 6e-5


@pytest.mark.parametrize(("noise", "least", "most"), [(3e-5, 1e-4, 5e-4), (0.001, 0.005, 0.01), (0.03, 0.05, 0.05)])
def test_the_smallest_effect_follows_the_noise_up_to_five_percent(noise, least, most):
    finding = locate(300, Bench(levels(2.0), noise), NOISY)
    assert finding.verdict is Verdict.NO_CHANGE
    assert least <= finding.ruled_out <= most


def test_a_slow_first_run_of_each_revision_costs_few_runs():
    benches = [Bench(levels(100.0, {200: 90.0}), 0.02, seed) for seed in range(10)]
    for bench in benches:
        bench.machine = lambda value, run, rng, bench=bench: value if bench.is_repeat else 0.8 * value
        assert blamed(locate(300, bench, NOISY)) == [200]
    assert sum(len(bench.readings) for bench in benches) / len(benches) < 55


@pytest.mark.parametrize("budget", range(13))
def test_no_budget_is_overspent_and_none_too_small_names_a_culprit(budget):
    bench = Bench(levels(100.0, {500: 50.0}), 0.05)
    finding = locate(829, bench, replace(NOISY, max_measurements=budget))
    assert (finding.verdict, blamed(finding), len(bench.readings)) == (Verdict.INCONCLUSIVE, [], budget)
    assert all(500 in step.suspects for step in finding.steps)
    assert finding.steps or budget < 8


def test_hopeless_noise_ends_early_with_what_was_ruled_out():
    bench = Bench(levels(100.0), 0.3)
    finding = locate(829, bench, NOISY)
    assert (finding.verdict, finding.steps) == (Verdict.INCONCLUSIVE, ())
    assert 0.05 < finding.ruled_out < 0.25
    assert len(bench.readings) < 350


def test_a_change_below_the_smallest_effect_is_no_change():
    finding = locate(829, Bench(levels(100.0, {9: 90.0}), 0.02), replace(NOISY, min_effect=0.25))
    assert (finding.verdict, finding.ruled_out) == (Verdict.NO_CHANGE, 0.25)


def test_a_culprit_that_the_prior_all_but_excludes_is_still_found():
    prior = [1.0 if at == 100 else 1e-30 for at in range(1, 830)]
    assert blamed(locate(829, Bench(levels(100.0, {101: 90.0}), 0.03), NOISY, prior=prior)) == [101]


def test_progress_is_told_before_every_run_and_the_suspects_dwindle():
    bench = Bench(levels(100.0, {7777: 50.0}), 0.05)
    told = bench.told
    assert blamed(locate(20_000, bench, NOISY)) == [7777]
    assert (len(told), told[0].suspects, told[-1].suspects) == (len(bench.readings), 20_000, 1)
    assert {"comparing the ends", "narrowing down", "confirming the culprit"} <= {each.phase.value for each in told}


def test_an_accuracy_over_a_few_examples_blames_nobody_in_a_flat_history():
    def search(seed):
        chance, runs = random.Random(seed), itertools.count()

        def measure(position, drawn_against):
            accuracy = sum(chance.random() < 0.9 for _ in range(8)) / 8
            return Reading(position, accuracy, run=next(runs), drawn_against=drawn_against)

        return locate(16, OneWorker(measure), Settings(max_measurements=60, seed=str(seed))).verdict

    assert Verdict.FOUND not in {search(seed) for seed in range(100)}


@pytest.mark.parametrize(("after", "noise"), [(300.0, 0.15), (130.0, 0.03)])
def test_a_search_that_is_resumed_halfway_takes_few_more_runs(after, noise):
    def runs(seed, resumed_at):
        bench = Bench(levels(100.0, {seed * 19 + 7: after}), noise, seed)

        def measure(*request):
            reading = bench(*request)
            return replace(reading, group=TimingGroup(str(reading.run >= resumed_at)))

        assert blamed(locate(400, OneWorker(measure), NOISY)) == [seed * 19 + 7]
        return len(bench.readings)

    whole = {seed: runs(seed, math.inf) for seed in range(20)}
    extra = sorted(runs(seed, count // 2) - count for seed, count in whole.items())
    assert extra[len(extra) * 3 // 4] <= 5
