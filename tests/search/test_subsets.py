import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.search.subsets import MOST_KEPT, SubsetSearch, TooManyEdits

EDITS = range(40)
some_edit = st.sampled_from(EDITS)


def search(restores, tiers=(EDITS,)):
    tried = []

    def attempt(edits):
        tried.append(edits)
        return restores(edits)

    found = SubsetSearch(attempt).fewest(tiers, lambda edit: edit // 5)
    assert len(set(tried)) == len(tried), "a set was tried twice"
    return found, tried


@given(st.sets(some_edit, min_size=1, max_size=4))
def test_exactly_the_edits_that_share_the_blame_are_found(causes):
    assert set(search(causes.issubset)[0]) == causes


@given(some_edit, st.lists(st.tuples(some_edit, some_edit), max_size=5))
def test_the_answer_works_and_no_member_can_be_spared_when_edits_need_each_other(cause, needs):
    def restores(edits):
        return cause in edits and all(needed in edits for edit, needed in needs if edit in edits)

    found = set(search(restores)[0])
    assert restores(found)
    assert not any(restores(found - {edit}) for edit in found)


@pytest.mark.parametrize("cause", [0, 12, 22, 39])
def test_an_unrelated_rename_is_left_out_though_its_halves_fail_apart(cause):
    assert search(lambda edits: cause in edits and (3 in edits) == (36 in edits))[0] == [cause]


def test_one_edit_among_thousands_takes_a_bisection():
    found, tried = search(lambda edits: 2222 in edits, [range(3000)])
    assert found == [2222]
    assert len(tried) <= 15


def test_a_later_tier_is_left_alone_while_an_earlier_one_is_enough():
    found, tried = search(lambda edits: 2 in edits, [range(4), range(4, 40)])
    assert found == [2]
    assert max(map(max, tried)) == 3


def test_a_cause_outside_the_first_tier_is_still_found():
    assert search(lambda edits: 30 in edits, [range(4), [], range(4, 40)])[0] == [30]


def test_nothing_is_offered_when_even_everything_does_not_restore():
    assert search(lambda edits: False)[0] is None


def test_a_change_spread_over_many_edits_is_given_up():
    with pytest.raises(TooManyEdits):
        search(set(range(MOST_KEPT + 1)).issubset)
