import pytest

from tests.command_line import find, only_change
from tests.toys import LOSS


def test_a_regression_that_a_branch_took_from_main_before_the_good_end_is_not_blamed(parts):
    parts.branch("topic")
    parts.filler(1, "topic.txt")
    parts.switch("main")
    parts.set(a=4)
    parts.switch("topic")
    parts.merge("main")
    culprit = parts.set(b=1)
    parts.switch("main")
    parts.set(a=0)
    (parts.start,) = parts.filler(1)
    merge = parts.merge("topic")
    change = only_change(find(*parts.range, *LOSS))
    assert (change["revision"], change["merge"], change["share"]) == (culprit, merge, 1)


@pytest.mark.slow
def test_a_fix_from_main_that_cancels_the_branch_s_regression_does_not_hide_it(parts):
    parts.set(a=1)
    parts.branch("topic")
    culprit = parts.set(b=1)
    parts.switch("main")
    parts.start = parts.set(a=0)
    parts.switch("topic")
    parts.merge("main")
    parts.switch("main")
    parts.merge("topic")
    assert only_change(find(*parts.range, *LOSS))["revision"] == culprit


@pytest.mark.slow
def test_where_an_old_regression_hides_the_new_one_the_branch_is_suspect_and_the_old_one_is_not(parts):
    parts.combine("1 + max(a.X, b.X)")
    parts.set(a=1)
    parts.branch("topic")
    branch = [parts.set(b=1), *parts.filler(1, "topic.txt")]
    parts.switch("main")
    parts.start = parts.set(a=0)
    merge = parts.merge("topic")
    change = only_change(find(*parts.range, *LOSS, status=3))
    assert (change["revision"], change["suspects"]) == (None, [*branch, merge])


def test_an_edit_that_the_merge_dropped_is_only_mentioned(parts):
    parts.branch("topic")
    dropped = parts.set(a=1)
    culprit = parts.set(b=1)
    parts.switch("main")
    parts.merge_with("topic", a=0)
    change = only_change(find(*parts.range, *LOSS))
    assert (change["revision"], change["reverted"]) == (culprit, [dropped])


@pytest.mark.slow
def test_a_merge_that_drops_an_edit_and_makes_the_same_change_itself_is_blamed(parts):
    parts.branch("topic")
    parts.set(a=1)
    parts.switch("main")
    merge = parts.merge_with("topic", a=0, b=1)
    assert only_change(find(*parts.range, *LOSS))["revision"] == merge


@pytest.mark.slow
def test_a_commit_whose_lines_the_merge_rewrites_is_a_suspect_with_it(parts):
    parts.branch("topic")
    rewritten = parts.set(a=1)
    parts.switch("main")
    merge = parts.merge_with("topic", a="2 - 1")
    assert only_change(find(*parts.range, *LOSS, status=3))["suspects"] == [rewritten, merge]


@pytest.mark.slow
def test_a_commit_on_main_that_a_merge_overwrites_is_only_mentioned(parts):
    parts.branch("topic")
    culprit = parts.set(b=1)
    parts.switch("main")
    overwritten = parts.set(a=3)
    parts.merge_with("topic", a=0)
    change = only_change(find(*parts.range, *LOSS))
    assert (change["revision"], change["reverted"]) == (culprit, [overwritten])
