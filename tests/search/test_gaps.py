import math
import random

from hypothesis import given
from hypothesis import strategies as st

from trainbisect.search.gaps import mean_gap


def test_the_interval_holds_the_true_mean_however_often_it_is_looked_at():
    draws = random.Random(0)

    def ever_misses():
        gaps = [draws.gauss(0.3, 1) for _ in range(20)]
        return any(abs(each.mean - 0.3) > each.radius for each in (mean_gap(gaps[:n], 0.1) for n in range(1, 21)))

    assert 0 < sum(ever_misses() for _ in range(300)) < 0.1 * 300


def test_four_gaps_that_nearly_agree_settle_it_and_three_do_not():
    assert math.isinf(mean_gap([0.1, 0.1, 0.1], 0.01).radius)
    assert mean_gap([0.1, 0.11, 0.09, 0.1], 0.01).interval[0] > 0


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=60))
def test_a_smaller_risk_never_gives_a_narrower_interval(gaps):
    assert mean_gap(gaps, 0.01).radius >= mean_gap(gaps, 0.1).radius >= 0
