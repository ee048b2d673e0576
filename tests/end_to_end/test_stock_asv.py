"""Stock asv and the plugin, as far as they go without a training run."""

import json

from trainbisect.values.options import UPSTREAM
from trainbisect.workloads.benchmarks.series import group_of, tracked_metrics
from trainbisect.workloads.benchmarks.spec import benchmark_names
from trainbisect.workloads.benchmarks.versions import version_of

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_asv_checks_the_suite_against_upstream_s_address(toy, asv, tmp_path):
    redirect = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{toy.path}.insteadOf",
        "GIT_CONFIG_VALUE_0": asv.upstream,
    }
    done = asv("check", TRAINBISECT_CACHE=str(tmp_path / "cache"), **redirect)
    assert asv.upstream == UPSTREAM
    assert done.returncode == 0, done.stdout
    assert "No problems found" in done.stdout


def test_every_declared_metric_is_a_benchmark_with_the_workload_s_version(toy, asv):
    assert asv("run", "--bench", "just-discover", repo=toy).returncode == 0
    found = json.loads((asv.results / "benchmarks.json").read_text())
    del found["version"]
    declared = [group_of(bench).benchmark(metric) for bench in benchmark_names() for metric in tracked_metrics(bench)]
    assert {name: each["version"] for name, each in found.items()} == {each.name: each.version for each in declared}
    speed = found["mlm.Mlm.track_samples_per_second"]
    assert (speed["param_names"], speed["unit"], speed["better"]) == (["device", "precision"], "samples/s", "higher")
    assert (speed["version"], found["mlm.Mlm.track_eval_loss"]["version"]) == (
        f"{version_of('mlm')}+m2",
        version_of("mlm"),
    )


def test_a_missing_device_is_skipped_but_a_gate_that_compared_nothing_does_not_pass(toy, asv):
    toy.filler(1)
    only_cuda = ("--bench", "mlm.*eval_loss.*'cuda', 'fp16'")
    assert asv("run", "main^!", *only_cuda, repo=toy, **NO_GPU).returncode == 0
    done = asv("continuous", "main", *only_cuda, repo=toy, **NO_GPU)
    assert done.returncode == 2
    assert "needs an NVIDIA GPU" in done.stdout
    assert "Nothing was compared" in done.stdout


def test_asv_sets_aside_a_file_that_it_left_truncated(toy, asv):
    only_cuda = ("run", "main^!", "--bench", "mlm.*eval_loss.*'cuda', 'fp16'")
    asv(*only_cuda, repo=toy, **NO_GPU)
    (path,) = asv.results.glob(f"*/{toy.start[:8]}-*.json")
    path.write_bytes(path.read_bytes()[:100])
    done = asv(*only_cuda, repo=toy, **NO_GPU)
    assert done.returncode == 0
    assert f"{path.name} is corrupt" in done.stdout
    assert json.loads(path.read_text())["commit_hash"] == toy.start


def test_asv_find_is_told_which_way_throughput_is_good(toy, asv):
    toy.filler(2)
    done = asv("find", f"{toy.start}..main", "samples_per_second.*'cuda', 'fp16'", repo=toy, **NO_GPU)
    assert "add --invert" in done.stdout


def test_an_unknown_commit_is_named(toy, asv):
    done = asv("continuous", "nowhere", "main", repo=toy)
    assert done.returncode != 0
    assert "Unknown commit nowhere" in done.stdout
