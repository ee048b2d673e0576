from pathlib import Path

import pytest
from benchmarks.workloads.process import variables
from benchmarks.workloads.protocol import Device, Precision, Request, Size


def request(device, size=Size.TINY):
    return Request("mlm", device, Precision.FP32, size, tmp=Path(), answer=Path())


@pytest.mark.parametrize("device", [Device.CPU, Device.XLA_CPU])
def test_a_cpu_run_sees_no_gpu(device):
    assert variables(request(device), {"CUDA_VISIBLE_DEVICES": "0,1"}, "2.1.0")["CUDA_VISIBLE_DEVICES"] == ""


@pytest.mark.parametrize(("allowed", "used"), [({}, "0"), ({"CUDA_VISIBLE_DEVICES": "3,1"}, "3")])
def test_a_gpu_run_takes_the_first_gpu_it_is_allowed(allowed, used):
    assert variables(request(Device.CUDA), allowed, None)["CUDA_VISIBLE_DEVICES"] == used


def test_gpus_that_the_user_hid_stay_hidden():
    assert variables(request(Device.CUDA), {"CUDA_VISIBLE_DEVICES": ""}, None)["CUDA_VISIBLE_DEVICES"] == ""


@pytest.mark.parametrize(("version", "name"), [("2.1.0", "GPU"), ("2.2.0", "CUDA"), ("2.7.0+git1234", "CUDA")])
def test_the_xla_gpu_is_named_as_its_version_of_torch_xla_expects(version, name):
    assert variables(request(Device.XLA_GPU), {"PJRT_DEVICE": "TPU"}, version)["PJRT_DEVICE"] == name


def test_only_the_tiny_size_is_held_to_one_thread():
    assert variables(request(Device.CPU), {}, None)["OMP_NUM_THREADS"] == "1"
    assert "OMP_NUM_THREADS" not in variables(request(Device.CPU, Size.FULL), {}, None)
