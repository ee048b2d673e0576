from types import SimpleNamespace

from trainbisect.values.change import size_of
from trainbisect.values.events import EventState, MovedSeries


def size(before, after):
    step = SimpleNamespace(before=before, after=after, size=size_of(before, after))
    return MovedSeries(step, EventState.OPEN).finite_size


def test_a_rise_from_zero_counts_as_tenfold_and_a_fall_to_zero_as_much_as_a_nan():
    assert size(1, 2) < size(0, 1) == size(1, 10) < size(1, 250) < size(50, 0) == size(1, float("nan"))
