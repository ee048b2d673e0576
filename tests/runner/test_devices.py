from hypothesis import given
from hypothesis import strategies as st

from trainbisect.runner.devices import DeviceShare, divide


@given(st.integers(1, 64), st.integers(0, 8), st.integers(1, 80))
def test_devices_are_equal_and_share_nothing(cores, gpus, jobs):
    devices = divide(range(cores), [str(gpu) for gpu in range(gpus)], jobs)
    assert len({device.label for device in devices}) == len(devices) == min(jobs, gpus or cores)
    assert {len(device.cores) for device in devices} == {devices[0].threads}
    used = [core for device in devices for core in device.cores]
    assert len(set(used)) == min(len(used), cores)


def test_a_thread_count_is_lowered_and_never_raised(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert DeviceShare(4).variables["OMP_NUM_THREADS"] == "2"
    assert DeviceShare(1).variables["OMP_NUM_THREADS"] == "1"
