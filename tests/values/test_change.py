import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.search.comparison import compare
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import ChangeKind, change_kind, same_way
from trainbisect.values.metric import Direction, Failure, FailureKind, Metric
from trainbisect.values.records.comparison import is_regression

CRASH = Failure(FailureKind.CRASH, "KeyError")
VALUES = st.sampled_from([1.5, 2.5, math.nan, math.inf, CRASH, Failure(FailureKind.CRASH, "ValueError")])


@given(VALUES, VALUES, st.sampled_from(Direction))
def test_a_search_and_the_site_call_a_regression_just_what_compare_fails(before, after, direction):
    metric = Metric("m", direction, tolerance=0.02)
    values = before, after
    (seen,) = compare(lambda sides, _: [{"m": Reading(side, values[side])} for side in sides], [metric], Settings())
    assert (change_kind(before, after, direction) is ChangeKind.REGRESSION) == is_regression(seen)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (CRASH, math.nan, ChangeKind.REGRESSION),
        (math.nan, CRASH, ChangeKind.REGRESSION),
        (math.nan, math.inf, ChangeKind.REGRESSION),
        (CRASH, 9.0, ChangeKind.IMPROVEMENT),
    ],
)
def test_only_a_number_mends_what_was_broken(before, after, kind):
    assert change_kind(before, after, Direction.LOWER_IS_BETTER) is kind


def test_a_fall_and_a_nan_are_not_the_same_change():
    assert same_way((2.0, 1.0), (5.0, 4.0))
    assert not same_way((2.0, 1.0), (2.0, math.nan))
    assert not same_way((2.0, 1.0), (2.0, 3.0))
    assert same_way((2.0, math.inf), (2.0, math.nan))
    assert not same_way((2.0, CRASH), (2.0, math.nan))
    assert not same_way((2.0, CRASH), (2.0, Failure(FailureKind.CRASH, "ValueError")))
