import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.diagnose.profile.narrowing import Limits, SideCosts, narrowest
from trainbisect.diagnose.profile.stacks import Frame, Stack

LIMITS = Limits(drifts=True)


def profile(costs, line=1):
    """From such as {"main train:x = f()": 5}, where what follows the colon is the last function's line."""

    def stack(text):
        names, _, code = text.partition(":")
        *callers, last = names.split()
        return Stack(
            (*(Frame("a.py", name, line, "", True) for name in callers), Frame("a.py", last, line, code, True))
        )

    return {stack(text): cost for text, cost in costs.items()}


def found(good, bad):
    places = narrowest(SideCosts([profile(good)], [profile(bad, line=9)]), LIMITS)
    return [(place.function[1], place.before, place.after) for place in places]


STEP = {"main step forward": 40, "main step backward": 50, "main load": 10}
profiles = st.dictionaries(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4).map(" ".join), st.floats(1, 100), min_size=1
)


@given(profiles, st.integers(0, 1000))
def test_noise_and_a_slower_machine_make_no_hotspot(costs, seed):
    chance = random.Random(seed)

    def runs(speed):
        return [
            profile({name: cost * speed * chance.uniform(0.97, 1.03) for name, cost in costs.items()}) for _ in "abc"
        ]

    assert narrowest(SideCosts(runs(1), runs(chance.uniform(0.8, 1.25))), LIMITS) == []


@given(profiles, st.data())
def test_a_new_function_is_named_wherever_it_is_called(costs, data):
    caller, extra = data.draw(st.sampled_from(sorted(costs))), sum(costs.values())
    assert found(costs, costs | {f"{caller} slow": extra}) == [("slow", 0, extra)]


def test_functions_match_by_name_wherever_their_lines_have_moved():
    assert found(STEP, STEP) == []


def test_two_places_are_both_named_and_their_callers_are_not():
    assert found(STEP, STEP | {"main step forward": 100, "main load": 40}) == [("forward", 40, 100), ("load", 10, 40)]


def test_a_small_new_line_shows_in_a_function_that_was_already_slow():
    good = {"main forward:y = matmul()": 100}
    assert found(good, good | {"main forward:check(y)": 10}) == [("forward", 0, 10)]


def test_time_that_is_spread_over_many_functions_is_charged_to_their_caller():
    good = {"main other": 100, **{f"main step part{n}": 1 for n in range(20)}}
    assert found(good, good | {f"main step part{n}": 4 for n in range(20)}) == [("step", 20, 80)]


@pytest.mark.parametrize(("old", "new"), [("main old", "main new"), ("main f:x = 1", "main f:x = (1)")])
def test_a_rename_or_an_edit_that_costs_nothing_is_no_hotspot(old, new):
    assert found(STEP | {old: 100}, STEP | {new: 100}) == []


def test_one_stalled_run_is_no_hotspot():
    stalled = profile(STEP | {"main load": 500})
    assert narrowest(SideCosts([profile(STEP)] * 2, [stalled, profile(STEP)]), LIMITS) == []


def test_a_few_samples_are_no_hotspot():
    runs = SideCosts([profile({"main": 5})], [profile({"main": 5, "main f": 20})])
    assert narrowest(runs, Limits(sample=5)) == []
    assert len(narrowest(runs, Limits(sample=0.1))) == 1


def test_samples_that_lack_their_callers_do_not_move_a_hotspot_outwards():
    assert found(STEP, STEP | {"main load collate": 40, "collate": 30}) == [("collate", 0, 70)]


MOVES = [
    ("main load old:sleep()", "main load new:sleep()"),
    ("main load old:sleep(a)", "main load new:sleep(b)"),
    ("main load old inner:sleep()", "main load new inner:sleep()"),
    ("main load:sleep()", "main load extracted:sleep()"),
    ("main load inlined:sleep()", "main load:sleep()"),
    ("main load:sleep()", "main step:sleep()"),
]


@given(st.sampled_from(MOVES), st.floats(0.85, 1.15), st.floats(0.85, 1.15))
def test_moved_code_is_no_hotspot_however_it_and_its_caller_waver(move, own, caller):
    old, new = move
    assert found({"main load:read()": 500, old: 100}, {"main load:read()": 500 * caller, new: 100 * own}) == []


def test_a_rename_is_no_hotspot_within_the_error_of_the_sampling():
    runs = SideCosts([profile({"main:a": 50, "main old": 50})], [profile({"main:a": 50, "main new": 70})])
    assert narrowest(runs, Limits(sample=5)) == []


def test_a_function_that_was_renamed_and_slowed_is_named():
    assert found(STEP | {"main old:x": 20}, STEP | {"main new:x": 100}) == [("new", 20, 100)]


def test_a_new_function_is_named_and_not_the_one_that_was_renamed_beside_it():
    assert found(STEP | {"main old:x": 100}, STEP | {"main new:x": 100, "main slow:y": 100}) == [("slow", 0, 100)]


def test_a_rename_on_a_slower_machine_is_no_hotspot():
    assert found({"main:r": 300, "main old:x": 300}, {"main:r": 420, "main new:x": 420}) == []


def test_code_that_was_removed_elsewhere_hides_no_hotspot():
    good = {"main:r": 1000, "main load:k": 20, "main load augment:a": 400}
    bad = {"main:r": 1000, "main load:k": 20, "main check:c": 550}
    assert ("check", 0, 550) in found(good, bad)
    assert ("f", 200, 370) in found({"main f:x": 200, "main f log:c": 100}, {"main f:x": 370})


def test_a_new_allocation_is_not_charged_to_a_large_function_that_was_rewritten_beside_it():
    runs = SideCosts([profile({"main old:a": 4000})], [profile({"main new:b": 4000, "main cache:c": 500})])
    assert [place.function[1] for place in narrowest(runs, Limits(factor=1.05))] == ["cache"]
