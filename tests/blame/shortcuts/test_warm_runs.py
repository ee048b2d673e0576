import pytest

from trainbisect.blame.shortcuts.warm_runs import warm_start_like
from trainbisect.values.measurement import Measurement


@pytest.mark.parametrize(("cold_seconds", "timeout"), [((0.6, 0.7), 15), ((5, 20), 80)])
def test_a_warm_run_may_take_four_cold_ones_and_outlast_a_stall(cold_seconds, timeout):
    ends = [Measurement("", "", {}, seconds=seconds) for seconds in cold_seconds]
    assert warm_start_like(ends, timed=True).timeout == timeout
