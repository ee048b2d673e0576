import pytest

from trainbisect.search.noisy.agreement import agree, cold_factor
from trainbisect.search.types import Reading
from trainbisect.values.measurement import TimingGroup


def readings(cold, warm):
    kinds = ((TimingGroup(), cold), (TimingGroup(warm=True), warm * 4))
    return [Reading(at % 2, value, group) for group, values in kinds for at, value in enumerate(values)]


@pytest.mark.parametrize(
    ("cold", "warm", "noise", "agrees"),
    [
        ((100, 150), (100, 150), 0.02, True),
        ((110, 165), (100, 150), 0.02, True),  # all are a little slower
        ((190, 62), (185, 45), 0.02, True),  # the change is larger warm
        ((400, 450), (100, 150), 0.02, False),  # the value includes start-up
        ((100, 180), (100, 150), 0.02, False),  # a part of the change is missing
        ((100, 102), (100, 115), 0.2, False),  # within the noise, but no sign of the change
        ((100, 107), (100, 109), 0.03, False),  # most of the change, but chance could show as much
        ((900, 900, 100, 150), (100, 150), 0.02, True),  # first runs filled a cache
        ((1, 2), (1, 2), 0, True),
        ((1, 2), (1, 2.001), 0, False),
        ((100, float("nan")), (100, 150), 0.02, False),
    ],
)
def test_cold_runs_must_show_the_change_that_warm_runs_do(cold, warm, noise, agrees):
    assert agree(readings(cold, warm), 0, 1, noise, is_change=True) is agrees


def test_values_are_brought_to_the_level_of_cold_runs():
    assert cold_factor(readings((110, 165), (100, 150)), [0, 1, 7]) == pytest.approx(1.1)
