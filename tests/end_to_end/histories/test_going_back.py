"""A date for an end, and no good end at all."""

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.toys import LOSS


def test_a_range_of_dates_holds_both_days(toy):
    toy.code("VALUE = 2", date="2025-02-28T23:00:00+00:00")
    good = toy.head
    culprit = toy.code("VALUE = 3", date="2025-03-01T09:00:00+00:00")
    bad = toy.commit("Note", date="2025-03-02T23:00:00+00:00")
    toy.code("VALUE = 4", date="2025-03-03T01:00:00+00:00")
    answer = find("2025-03-01..2025-03-02", "--repo", toy, *FEW_RUNS, *LOSS)
    assert (answer["good"], answer["bad"], only_change(answer)["revision"]) == (good, bad, culprit)
    assert f"{good}..{bad}" in answer["command"]


@pytest.mark.parametrize(("date", "said"), [("2020-01-01", "2024-01-02, or a later"), ("2025-13-01", "is not a date")])
def test_a_date_that_names_nothing_is_refused(toy, date, said):
    assert_refused(trainbisect("find", f"{date}..main", "--repo", toy, *LOSS), said)


def test_without_a_good_end_it_goes_back_until_the_metric_differs(toy):
    toy.step(2, before=30, after=30)
    culprit = toy.step(3, before=0, after=5)
    answer = find("..main", "--repo", toy, *FEW_RUNS, *LOSS)
    assert only_change(answer)["revision"] == culprit
    assert answer["notes"][0].startswith("It looked back 8 commits")


@pytest.mark.parametrize("between", ["5", "float('nan')"])
def test_it_goes_back_past_a_recent_improvement_to_the_regression(toy, between):
    regression = toy.step(5, before=20, after=20)
    toy.code(f"VALUE = {between}  # for one commit")
    toy.step(4, before=0, after=2)
    changes = find("..main", "--repo", toy, *FEW_RUNS, *LOSS)["changes"]
    assert [each["revision"] for each in changes if each["kind"] == "regression"][:1] == [regression]


def test_it_goes_back_past_an_improvement_in_one_of_two_named_metrics(toy):
    toy.code("VALUE = 1\nprint('accuracy = 0.913')")
    regression = toy.code("VALUE = 1\nprint('accuracy = 0.513')")
    toy.filler(2)
    toy.code("VALUE = 1\nprint('accuracy = 0.613')")
    changes = find("..main", "--repo", toy, *FEW_RUNS, "--metric", "accuracy", *LOSS)["changes"]
    assert [each["revision"] for each in changes if each["kind"] == "regression"] == [regression]


def test_a_regression_that_a_later_gain_outweighs_is_still_named(toy):
    regression = toy.step(5, before=1, after=3)
    gain = toy.step(0.5, before=0, after=1)
    changes = find("..main", "--repo", toy, *FEW_RUNS, *LOSS)["changes"]
    assert [(each["revision"], each["kind"]) for each in changes] == [(regression, "regression"), (gain, "improvement")]


def test_with_nothing_worse_the_improvement_is_named(toy):
    toy.filler(9)
    improvement = toy.step(0.5, before=0, after=2)
    answer = find("..main", "--repo", toy, *FEW_RUNS, *LOSS)
    assert (only_change(answer)["revision"], only_change(answer)["kind"]) == (improvement, "improvement")
    assert answer["notes"][0].startswith("It looked back 12 commits")


def test_it_goes_back_past_revisions_that_fail_as_the_bad_one_does(toy):
    culprit = toy.code("raise KeyError('gone')")
    toy.filler(9)
    assert only_change(find("..main", "--repo", toy, *FEW_RUNS, *LOSS))["revision"] == culprit


def test_it_goes_back_past_a_stretch_of_broken_commits(toy):
    culprit = toy.step(2, before=30, after=0)
    toy.code("OTHER = 1")
    toy.filler(5)
    toy.value(2)
    assert only_change(find("..main", "--repo", toy, *FEW_RUNS, *LOSS))["revision"] == culprit


def test_it_says_how_far_it_looked_and_why_no_further(toy):
    toy.code("OTHER = 1")
    toy.filler(600)
    toy.step(1, before=0, after=5)
    answer = find("..main", "--repo", toy, *FEW_RUNS, *LOSS, status=1)
    assert answer["notes"][0].startswith("It looked back 4 commits")
    assert "Further back, the workload fails at" in answer["notes"][0]
