"""Single runs of the precision benchmarks, with every model and on every device that is here."""

import math

import pytest

from tests.experiments import experiment_with
from tests.observations import values_of
from trainbisect.config.machine import this_machine
from trainbisect.values.metric import FailureKind
from trainbisect.workloads.benchmarks.spec import load_spec

pytestmark = pytest.mark.torch
slow = pytest.mark.slow

RECENT = "4.47.0"
# fp16 keeps 11 bits and bf16 8. A layer and its backward pass multiply that by about 3, and by up to 35 in T5.
ROUNDING = {"fp16": 2**-11, "bf16": 2**-8}


def measure(revision, **flags):
    with experiment_with(**flags) as experiment:
        resolved = experiment.history.resolve(revision)
        experiment.plan(resolved)
        return experiment.measure(resolved)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and this_machine().gpu is None:
        pytest.skip("needs an NVIDIA GPU")
    return request.param


def test_a_model_that_a_revision_lacks_is_unavailable_and_no_crash():
    failure = measure("4.20.1", bench="attention-mask", model="llama").failure
    assert failure.kind is FailureKind.UNAVAILABLE
    assert "has no Llama" in failure.signature


@slow
@pytest.mark.parametrize("precision", ROUNDING)
@pytest.mark.parametrize("model", load_spec("half-parity").models)
def test_a_sound_model_differs_from_fp32_by_rounding_alone(model, precision, device):
    metrics = values_of(measure(RECENT, bench="half-parity", model=model, precision=precision, device=device))
    assert metrics["nonfinite_share"] == 0
    assert ROUNDING[precision] / 2 < metrics["max_error"] < ROUNDING[precision] * 64


@slow
@pytest.mark.parametrize(("precision", "share"), [("fp16", 1), ("bf16", 0)])
def test_large_scores_overflow_in_fp16_alone(precision, share, device):
    metrics = values_of(measure("4.30.2", bench="attention-overflow", precision=precision, device=device))
    assert metrics["nonfinite_share"] == share
    assert math.isinf(metrics["max_error"]) == bool(share)


@slow
def test_the_stray_mask_entry_gives_nan_on_every_device(device):
    assert math.isnan(measure("4.21.0", bench="attention-mask", device=device).value("loss"))


@slow
@pytest.mark.parametrize(("revision", "mixed"), [("d53dffec6", True), ("86d0b26d6", False)])
@pytest.mark.parametrize("model", ["deberta-v2", "sew-d"])
def test_onnx_runtime_refuses_just_the_graphs_with_mixed_products(transformers_repo, model, revision, mixed, device):
    measurement = measure(revision, repo=str(transformers_repo), bench="onnx-dtypes", model=model, device=device)
    assert (measurement.value("mixed_matmuls") > 0) == mixed
    assert measurement.value("ort_runs") == (not mixed)
    assert ("Type Error" in measurement.facts.get("ort_error", "")) == mixed
