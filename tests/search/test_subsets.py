import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.search.subsets import MOST_KEPT, SubsetSearch, TooManyEdits

EDITS = range(40)
some_edit = st.sampled_from(EDITS)


class Trials:
    """`needs` maps an edit to those without which it breaks the workload."""

    def __init__(self, restores, needs=(), known=False, learns=False):
        self._restores, self._needs, self._learns = restores, list(needs), learns
        self._known = list(needs) if known else []
        self.tried = []

    def restores(self, edits):
        self.tried.append(edits)
        unmet = [(edit, needed) for edit, needed in self._needs if edit in edits and needed not in edits]
        self._known += unmet[:1] * self._learns
        return None if unmet else self._restores(edits)

    def completed(self, edits):
        while more := {needed for edit, needed in self._known if edit in edits} - edits:
            edits |= more
        return edits

    def can_run(self, edits):
        return True


def search(restores, edits=EDITS, weights=None, **options):
    trials = Trials(restores, **options)
    groups = [edits[start : start + 5] for start in range(0, len(edits), 5)]
    found = SubsetSearch(trials, dict.fromkeys(edits, 1.0) | (weights or {})).fewest(groups)
    assert len(set(trials.tried)) == len(trials.tried), "a set was tried twice"
    return found, trials.tried


@given(st.sets(some_edit, min_size=1, max_size=4))
def test_exactly_the_edits_that_share_the_blame_are_found(causes):
    assert set(search(causes.issubset)[0]) == causes


@given(some_edit, st.lists(st.tuples(some_edit, some_edit), max_size=5), st.sampled_from(["known", "learns", ""]))
def test_the_answer_runs_and_no_member_can_be_spared_when_edits_need_each_other(cause, needs, how):
    found = frozenset(search(lambda edits: cause in edits, needs=needs, **{how: True} if how else {})[0])
    trials = Trials(lambda edits: cause in edits, needs)
    assert trials.restores(found)
    assert not any(trials.restores(found - {edit}) for edit in found)


@pytest.mark.parametrize("cause", [0, 12, 22, 39])
@pytest.mark.parametrize("learns", [False, True])
def test_an_unrelated_rename_is_left_out_though_its_halves_fail_apart(cause, learns):
    assert search(lambda edits: cause in edits, needs=[(3, 36), (36, 3)], learns=learns)[0] == [cause]


def test_an_edit_that_needs_the_cause_does_not_take_the_credit_for_it():
    assert search(lambda edits: 30 in edits, needs=[(2, 30)], known=True)[0] == [30]


def test_one_edit_among_thousands_takes_a_bisection():
    found, tried = search(lambda edits: 2222 in edits, range(3000))
    assert found == [2222]
    assert len(tried) <= 15


def test_a_likely_edit_is_tried_first():
    assert search(lambda edits: 22 in edits, weights={22: 100})[1] == [set(range(20, 25)), {22}]


def test_a_misleading_weight_only_costs_runs():
    assert search(lambda edits: 30 in edits, weights={2: 1e6})[0] == [30]


def test_nothing_is_offered_when_even_everything_does_not_restore():
    assert search(lambda edits: False)[0] is None


def test_a_change_spread_over_many_edits_is_given_up():
    with pytest.raises(TooManyEdits):
        search(set(range(MOST_KEPT + 1)).issubset)
