import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.experiments import experiment_with
from tests.planted import plant_no_autocast, plant_sleep, release_repo
from trainbisect.config.machine import this_machine

pytestmark = pytest.mark.torch
needs_gpu = pytest.mark.skipif(this_machine().gpu is None, reason="needs an NVIDIA GPU")
THROUGHPUT = ("--bench", "mlm", "--metric", "samples_per_second", "--no-explain")


def measured(release, runs=1, **target):
    with experiment_with(bench="mlm", **target) as experiment:
        revision = experiment.history.resolve(release)
        experiment.plan(revision)
        measurements = [experiment.measure(revision) for _ in range(runs)]
    assert [each.failure for each in measurements] == [None] * runs
    return measurements


def planted(path, plant, before=37, after=22):
    repo = release_repo(path)
    start = repo.head
    repo.filler(before)
    culprit = plant(repo)
    repo.filler(after)
    return (f"{start}..main", "--repo", path), culprit


@pytest.mark.parametrize("others", [(2, 1), (37, 22)], ids=["4", "60"])
@pytest.mark.slow
def test_a_sleep_in_the_trainer_s_step_is_found_among_other_commits(tmp_path, others):
    source, culprit = planted(tmp_path / "repo", lambda repo: plant_sleep(repo, 0.1), *others)
    change = only_change(find(*source, *THROUGHPUT, *FEW_RUNS, "--device", "cpu", "--precision", "bf16"))
    assert (change["revision"], change["kind"]) == (culprit, "regression")


def test_the_tiny_run_learns_and_repeats_exactly():
    first, second = measured("4.25.1", runs=2, precision="bf16")
    assert first.value("eval_loss") == second.value("eval_loss") < 2.0  # it starts at 3.6
    assert first.value("matmul_bits") == 16
    assert {"samples_per_second", "train_loss", "perplexity", "peak_memory_bytes"} <= first.metrics.keys()
    assert len(first.samples("samples_per_second")) > 5


def test_a_precision_that_the_device_lacks_is_an_error():
    assert_refused(trainbisect("find", "4.24.0..4.25.1", "--bench", "mlm", "--precision", "fp16"), "fp16")


@pytest.mark.slow
@pytest.mark.parametrize("release", ["4.20.1", "4.36.2", "4.47.0", "latest"])
def test_every_version_reaches_the_same_loss(release):
    (measurement,) = measured(release)
    assert measurement.value("eval_loss") == pytest.approx(1.8782, abs=1e-3)


@pytest.mark.slow
def test_the_full_size_trains_the_real_bert(shared_file):
    data = shared_file("data/wikitext/wiki.test.raw")
    (measurement,) = measured("4.25.1", size="full", data=data, max_steps=3)
    assert 1.5 < measurement.value("eval_loss") < 3.5  # random weights would give 10


@needs_gpu
@pytest.mark.parametrize("device", ["cuda", "xla-gpu"])
def test_fp16_on_a_gpu_is_scaled_and_really_half(device):
    (measurement,) = measured("4.25.1", device=device, precision="fp16")
    assert (measurement.value("loss_scale"), measurement.value("matmul_bits")) == (65536, 16)


@needs_gpu
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_lost_autocast_is_found_by_throughput_on_cuda(tmp_path, precision):
    source, culprit = planted(tmp_path / "repo", plant_no_autocast)
    change = only_change(find(*source, *THROUGHPUT, "--device", "cuda", "--precision", precision))
    assert (change["revision"], change["kind"]) == (culprit, "regression")
