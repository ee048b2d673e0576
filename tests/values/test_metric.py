import pytest

from trainbisect.values.metric import is_speed


@pytest.mark.parametrize("name", ["samples_per_second", "stepTime", "memcpy_seconds"])
def test_times_and_rates_are_speeds(name):
    assert is_speed(name)


@pytest.mark.parametrize("name", ["loss", "peak_memory_bytes", "step_time_rss_mb"])
def test_losses_and_memory_are_not(name):
    assert not is_speed(name)
