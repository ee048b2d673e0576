"""Made-up histories in the shapes that real ones have, and the events that they make."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.results import MACHINE, commit, search
from trainbisect.analysis.summary import analyse_results
from trainbisect.commands.sweep.new_steps import CommitSpan, WatchedSeries
from trainbisect.report.site.event_words import lasts_longer, title
from trainbisect.report.site.text import day, has_moved_on
from trainbisect.values.metric import Direction, metric_from_name
from trainbisect.values.records.search import MetricOutcome, Verdict
from trainbisect.values.results import AsvBenchmark, Result, ResultFile, ResultSet, Status
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo
from trainbisect.values.workload import Configuration

NUMBER = {commit(n).id: n for n in range(150)}


def noisy(levels, seed=0, noise=0.02):
    chance = random.Random(seed)
    return [level * chance.lognormvariate(0, noise) for level in levels]


def analysed(series, searches=(), versions=None):
    """`series` maps each function of the benchmark fit to its values by commit. A track_count is exact."""
    names = {name: f"fit.Fit.{name}" for name in series}
    files = [
        ResultFile(
            commit(n),
            MACHINE.name,
            "env",
            tuple(
                Result(names[name], versions[n] if versions else "1", (), Status.MEASURED, values[n])
                for name, values in series.items()
                if values[n] is not None
            ),
        )
        for n in range(len(next(iter(series.values()))))
    ]
    exact = {
        name: AsvBenchmark(name, better=Direction.LOWER_IS_BETTER, noisy=False if "track_count" in name else None)
        for name in names.values()
    }
    return analyse_results(ResultSet(tuple(files), exact), searches, RepositoryInfo())


def events(found):
    return [
        (NUMBER[each.good.id], NUMBER[each.bad.id], each.state.value, each.step.series.metric.name)
        for each in found.events
    ]


def waiting(found):
    """The ranges that `run --find` would search for a regression."""
    watched = (
        WatchedSeries(Configuration("fit", {}), each, found.timeline, [], found.events) for each in found.analyses
    )
    return {step.span for each in watched for step in each.new_steps(None) if step.change.kind.value == "regression"}


@pytest.mark.parametrize(
    "levels",
    [
        [65] * 40 + [0.035] * 3 + [65] * 40,
        [65] * 14 + [0.035] * 7 + [65] * 14,
        [19] * 60 + [0.015, 0.0146, 19, 0.0164],
        [1] * 40 + [3, 3] + [1] * 40,
        [1] * 60 + [3, 1],
    ],
    ids=["a dip", "a longer dip", "a spike back to the old level", "a busy machine", "a spike that has just gone"],
)
def test_the_end_of_a_dip_and_a_spike_are_no_events_and_are_not_searched(levels):
    found = analysed({"time_x": noisy(levels)})
    assert (events(found), waiting(found)) == ([], set())


def test_what_is_lost_across_a_dip_is_measured_from_the_level_before_it():
    (event,) = analysed({"time_x": noisy([65] * 40 + [0.035] * 3 + [80] * 40)}).events
    assert event.step.after / event.step.before == pytest.approx(80 / 65, rel=0.03)
    assert NUMBER[event.good.id] < 40 < 43 <= NUMBER[event.bad.id]


def test_one_result_that_is_far_worse_than_any_other_is_a_fixed_event_and_is_searched():
    found = analysed({"time_x": noisy([1, 1, 50] + [1] * 40, noise=0.25)})
    assert (events(found), waiting(found)) == ([(1, 2, "fixed", "time_x")], {CommitSpan(1, 2)})


def test_a_smaller_brief_rise_counts_where_an_exact_metric_moved_too():
    (event,) = analysed({"time_x": noisy([1] * 9 + [2] + [1] * 20), "track_count": [4] * 9 + [5] + [4] * 20}).events
    assert len(event.moved) == 2


def test_a_return_to_the_first_level_is_the_level_though_that_one_was_uneven():
    speeds = [386, 388, 444, 518, 312, 364, 441, 271, *noisy([135] * 26, noise=0.1), 319, 281, 346, 369, 375, 319, 252]
    found = analysed({"time_x": [1 / each for each in speeds]})
    assert (found.analyses[0].level, [each[2] for each in events(found)]) == (1 / 319, ["fixed"])


def test_a_large_step_that_was_fixed_heads_an_event_of_its_own_beside_a_small_open_one():
    found = analysed({"time_x": noisy([1] * 20 + [300] * 30 + [1] * 10), "peakmem_y": noisy([1] * 20 + [1.2] * 40, 1)})
    assert events(found) == [(19, 20, "fixed", "time_x"), (19, 20, "open", "peakmem_y")]
    assert found.events[0].open_part is found.events[1]


def test_open_events_rank_by_what_is_left_of_them_at_the_newest_result():
    series = {"time_x": noisy([1] * 20 + [50] * 20 + [1.5] * 20), "time_y": noisy([1] * 30 + [4] * 30, 1)}
    assert [each[3] for each in events(analysed(series))] == ["time_y", "time_x"]


def test_an_exact_series_that_creeps_back_is_fixed():
    counts = [1000] * 3 + [1020, 1014, 1008, 1002, 998, 998]
    (event,) = analysed({"track_count": counts}).events
    assert (event.state.value, event.fix.bad) == ("fixed", commit(7))


def test_a_step_of_an_earlier_version_of_a_benchmark_is_listed():
    found = analysed({"time_x": noisy([1] * 10 + [9] * 20)}, versions=["old"] * 20 + ["new"] * 10)
    assert events(found) == [(9, 10, "retired", "time_x")]


@pytest.mark.parametrize(("flips", "factor"), [(0.2, 1.4), (0.4, 1.3)])
def test_many_series_that_rise_at_one_commit_make_one_event_there_though_others_flip(flips, factor):
    series, chance = {}, random.Random(0)
    for n in range(240):
        is_high, levels = False, []
        for at in range(80):
            is_high ^= n >= 200 and chance.random() < flips
            levels.append((1.25 if at >= 40 and n % 2 + (n < 200) else 1) * (factor if is_high else 1))
        series[f"time_{n}"] = noisy(levels, n, chance.uniform(0.01, 0.05))
    found = analysed(series)
    ((good, bad, _, first),) = events(found)
    assert (good, bad, waiting(found)) == (39, 40, {CommitSpan(39, 40)})
    assert int(first.removeprefix("time_")) < 200
    assert f"{commit(39).id[:12]}..{commit(40).id[:12]}" in found.events[0].command


def test_a_lasting_stay_in_the_slower_of_two_modes_is_a_step():
    levels = [1.5 if n in (5, 15, 16, 30) or n >= 40 else 1 for n in range(60)]
    assert events(analysed({"time_x": noisy(levels)})) == [(39, 40, "open", "time_x")]


@pytest.mark.parametrize(
    ("levels", "event"),
    [
        ([1] * 30 + [5] * 6 + [1] * 20 + [5] * 6 + [1] * 20 + [5] * 6, (81, 82, "open", "time_x")),
        ([1] * 20 + [4, 4] + [1] * 20 + [10] * 5 + [1] * 20 + [4, 4] + [1] * 20, (41, 42, "fixed", "time_x")),
    ],
    ids=["one that came twice before", "one between smaller spikes"],
)
def test_other_slow_results_do_not_hide_a_large_regression(levels, event):
    assert event in events(analysed({"time_x": noisy(levels)}))


def test_one_result_of_zero_changes_no_event():
    levels = [1] * 20 + [0] + [1] * 30 + [2] * 30 + [1000] * 30
    assert [each[:2] for each in events(analysed({"time_x": noisy(levels)}))] == [(80, 81), (50, 51)]


@pytest.mark.parametrize(("noise", "state"), [(0.003, "open"), (0.15, "fixed")])
def test_what_is_left_of_a_regression_keeps_it_open_unless_noise_explains_it(noise, state):
    (event,) = analysed({"time_x": noisy([1] * 30 + [100] * 30 + [1.2] * 30, noise=noise)}).events
    assert event.state.value == state


def test_a_step_is_not_blamed_for_the_small_ones_around_it():
    levels = [100] * 30 + [104] * 10 + [116] * 10 + [120] * 30 + [117] * 6
    (event,) = analysed({"peakmem_x": noisy(levels, noise=0.002)}).events
    assert (event.step.before, event.step.after, event.moved[0].now) == pytest.approx((104, 116, 117), rel=0.005)


def test_small_steps_that_add_up_to_more_than_the_least_one_are_not_one_step():
    levels = [100] * 30 + [102] * 6 + [105] * 6 + [107] * 30
    assert events(analysed({"peakmem_x": noisy(levels, noise=0.002)})) == []


@pytest.mark.parametrize(
    ("name", "climb", "noise"),
    [
        ("time_x", [1.04 ** (n // 5) for n in range(70)], 0.003),
        ("time_x", [3 ** (n / 70) for n in range(70)], 0.02),
        ("track_count", [1.005**n for n in range(70)], 0),
    ],
    ids=["small steps", "a smooth rise", "an exact count"],
)
def test_a_drift_is_one_event_over_all_of_its_climb_and_joins_no_step_within_it(name, climb, noise):
    values = noisy([1] * 20 + climb + [climb[-1]] * 20, noise=noise)
    found = analysed({name: values, "time_y": noisy([1] * 50 + [1.05 * 1.05] * 60, 1, 0.005)})
    drift, step = found.events
    assert (title(drift).count("rises gradually"), len(drift.moved), events(found)[1][:2]) == (1, 1, (49, 50))
    assert drift.step.after / drift.step.before == pytest.approx(climb[-1], rel=0.05)
    assert NUMBER[drift.good.id] <= 25 < 85 <= NUMBER[drift.bad.id]
    assert "gradually" not in title(step)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 0.97, 1.03, 4, -1, math.nan]), st.integers(1, 12)), max_size=10))
def test_any_history_of_rises_falls_and_gaps_has_events_with_a_range(stretches):
    levels, value = [1.0], 1.0
    for factor, length in stretches:
        for _ in range(length):
            value *= factor if 0.9 < factor < 1.1 else 1
            levels.append(value * factor)
    found = analysed({"time_x": noisy(levels, noise=0.005), "track_count": levels})
    assert all(good < bad for good, bad, *_ in events(found))


def test_a_brief_rise_is_no_spike_in_a_series_that_repeats_its_value():
    assert events(analysed({"mem_x": [1000] * 30 + [5000] * 2 + [1000] * 30})) == [(29, 30, "fixed", "mem_x")]


def test_a_fixed_event_says_until_when_its_other_series_stayed_slow():
    series = {"time_x": noisy([1] * 20 + [100] * 5 + [1] * 45), "time_y": noisy([1] * 20 + [1.5] * 30 + [1] * 20, 1)}
    (event,) = analysed(series).events
    assert (event.fix.bad, lasts_longer(event, ())) == (
        commit(25),
        f"Other series have it until {day(commit(50).date)}.",
    )


def test_a_card_says_where_an_exact_series_now_stands():
    (event,) = analysed({"track_count": [8205] * 5 + [8916] * 5 + [8810] * 5}).events
    assert has_moved_on(event.step, event.moved[0].now)


def test_an_exact_series_that_was_seldom_measured_does_not_join_a_narrow_event():
    seldom = [1.0] + [None] * 18 + [2.0]
    assert sorted(
        each[:2] for each in events(analysed({"track_count": [1] * 5 + [2] * 15, "track_count2": seldom}))
    ) == [(0, 19), (4, 5)]


@pytest.mark.parametrize(
    ("ends", "verdict", "ruled_out", "is_listed"),
    [
        ((19, 20), Verdict.NO_CHANGE, 0.05, False),
        ((15, 25), Verdict.NO_CHANGE, 0.05, False),
        ((19, 20), Verdict.INCONCLUSIVE, 0.3, False),
        ((19, 20), Verdict.INCONCLUSIVE, 0.6, True),
        ((19, 20), Verdict.NO_CHANGE, 0.9, True),
        ((20, 25), Verdict.NO_CHANGE, 0.05, True),
    ],
)
def test_a_search_that_rules_a_step_out_overrules_the_detector(ends, verdict, ruled_out, is_listed):
    outcome = MetricOutcome(metric_from_name("time_x"), verdict, ruled_out, reason="too noisy")
    record = replace(search(*ends, ends[1]), benchmark="fit", verdict=verdict, outcomes=(outcome,), changes=())
    found = analysed({"time_x": noisy([1] * 20 + [1.5] * 20)}, [record])
    assert (len(found.events), len(waiting(found)), found.other_changes) == (is_listed, is_listed, ())


def test_a_machine_that_was_given_only_an_old_release_is_not_retired():
    def file(n, machine):
        release = Revision(f"1.{n}", commit(200 * n).date, is_commit=False)
        return ResultFile(release, machine, "env", (Result("a.B.time_x", "1", (), Status.MEASURED, 1.0),))

    files = (file(1, "gpu"), *(file(n, "cpu") for n in range(20)))
    assert not analyse_results(ResultSet(files), [], RepositoryInfo()).retired
