import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.analysis.detection import with_levels
from trainbisect.analysis.shared_steps import SeriesValues
from trainbisect.analysis.steps import WINDOW, LevelStep, segment


def timings(levels, noise, seed):
    chance = random.Random(seed)
    return [level * chance.lognormvariate(0, noise) for level in levels]


def test_an_exact_fall_and_return_are_placed_exactly():
    steps = segment([65536.0] * 10 + [1.0] * 22 + [65536.0] * 8, None).steps
    assert steps == (LevelStep(65536.0, 1.0, 9, 10), LevelStep(1.0, 65536.0, 31, 32))


def test_two_points_of_an_exact_metric_make_a_step_but_two_timings_do_not():
    assert len(segment([65536.0, 1.0], False).steps) == 1
    assert not segment([100.0, 50.0], True).steps


def test_a_loss_that_jitters_shows_a_small_step_at_its_last_point():
    (step,) = segment([*timings([1.58] * 30, 0.001, 0), 1.66], None).steps
    assert (step.last_before, step.first_after) == (29, 30)


@pytest.mark.parametrize("length", [5, 12, 45])
@pytest.mark.parametrize("noise", [0.05, 0.15])
def test_timing_noise_makes_no_step(length, noise):
    assert not [seed for seed in range(40) if segment(timings([100] * length, noise, seed), True).steps]


def test_two_spoiled_timings_in_a_row_make_no_step():
    assert not segment(timings([100] * 20 + [50] * 2 + [100] * 20, 0.03, 0), True).steps


def test_the_range_of_a_noisy_step_holds_its_true_place():
    shapes = [segment(timings([100] * 22 + [70] * 23, 0.08, seed), True) for seed in range(40)]
    assert sum(len(segments.steps) == 1 for segments in shapes) >= 38
    assert all(step.last_before < 22 <= step.first_after for segments in shapes for step in segments.steps)


@pytest.mark.parametrize(
    ("levels", "first_slow"),
    [([1] * 20 + [2.8, 2.8] + [2] * 20, 22), ([1] * 20 + [8, 36] + [1] * 20, 20)],
    ids=["a spike just before a lasting step", "a dip at the start of a brief one"],
)
def test_a_stray_point_beside_a_step_does_not_move_its_range_off_the_true_commit(levels, first_slow):
    (found,) = with_levels([SeriesValues("box", "group", True, 1, range(len(levels)), timings(levels, 0.02, 0))])
    step = found.segments.steps[0]
    assert step.last_before < first_slow <= step.first_after <= step.last_before + 3


def test_a_small_rise_that_began_with_a_spike_does_not_take_the_place_of_a_large_one():
    (step,) = segment(timings([375] * 20 + [417] + [389] * 9 + [437] * 60, 0.002, 0), True).steps
    assert step.last_before < 30 <= step.first_after


def test_a_step_beside_the_edge_of_a_window_is_not_moved_to_it():
    (step,) = segment(timings([100] * (WINDOW + 2) + [70] * (WINDOW - 2), 0.02, 0), True).steps
    assert (step.last_before, step.first_after) == (WINDOW + 1, WINDOW + 2)


@given(st.lists(st.floats() | st.sampled_from([1.0, 1.01, 2.0]), max_size=30), st.sampled_from([True, False, None]))
def test_levels_cover_any_series_and_never_mix_numbers_with_nan(values, noisy):
    segments = segment(values, noisy)
    assert [n for level in segments.levels for n in range(level.start, level.stop)] == list(range(len(values)))
    for level in segments.levels:
        assert {math.isfinite(value) for value in values[level.start : level.stop]} == {math.isfinite(level.value)}
    assert all(0 <= step.last_before < step.first_after < len(values) for step in segments.steps)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.sampled_from([0.1, 1.0, 1.01, 1.3, 40.0]), max_size=40) | st.lists(st.floats(), max_size=15))
def test_any_timing_gets_levels_that_cover_what_is_left_of_it_without_its_dips(values):
    (found,) = with_levels([SeriesValues("box", "group", True, 1, range(len(values)), values)])
    assert [n for level in found.segments.levels for n in range(level.start, level.stop)] == list(
        range(len(found.places))
    )
    assert all(0 <= step.last_before < step.first_after < len(found.values) for step in found.segments.steps)
