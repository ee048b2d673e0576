"""The gates on real training runs: regressions planted in a release, and the real loss of gradient scaling."""

import json

import pytest

from tests import planted
from tests.command_line import FEW_RUNS, trainbisect
from trainbisect.values.results import Status

pytestmark = pytest.mark.torch

CPU = ("--bench", "mlm.*'cpu', 'fp32'")
XLA = ("--bench", "mlm.*'xla-cpu', 'fp16'")
# A step takes under 10 ms on an idle core, and 20 ms on a crowded one.
SLEEP_SECONDS = 0.05
# Base, head, status, and what the report says.
CASES = [
    ("release", "slow", 1, "samples_per_second is slower"),
    ("slow", "release", 0, "No regression"),
    ("release", "nan", 1, "eval_loss is broken"),
    ("release", "worse", 1, "eval_loss is worse"),
]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """A branch for each plant, each one commit after the release."""
    repo = planted.release_repo(tmp_path_factory.mktemp("planted"))
    repo.branch("release")
    plants = {
        "slow": lambda repo: planted.plant_sleep(repo, SLEEP_SECONDS),
        "nan": planted.plant_nan_loss,
        "worse": planted.plant_worse_eval_loss,
        "crash": planted.plant_crash,
    }
    for name, plant in plants.items():
        repo.branch(name, "release")
        plant(repo)
    return repo


def cases(*quick):
    """Each costs a dozen training runs or more, so the quick tests share them out between the two gates."""
    return [pytest.param(*case, marks=() if case[1] in quick else pytest.mark.slow) for case in CASES]


@pytest.mark.parametrize(("base", "head", "status", "words"), cases("nan"))
def test_asv_continuous_stops_only_a_regression(repo, asv, base, head, status, words):
    done = asv("continuous", base, head, *CPU, repo=repo)
    assert done.returncode == status, done.stdout
    assert words in done.stdout
    speed = asv.stored(repo.git("rev-parse", "release"), "samples_per_second", "cpu", "fp32")
    assert (speed.value > 0, speed.quartiles) == (True, None)  # of samples, asv would take the median


@pytest.mark.parametrize(("base", "head", "status", "words"), cases("release", "slow"))
def test_compare_stops_only_a_regression(repo, base, head, status, words):
    # A loss is settled in a dozen runs. More would only narrow the interval of the throughput beside it.
    limit = ("--max-measurements", 16) if "eval_loss" in words else ()
    workload = ("--bench", "mlm", "--max-steps", 20)
    done = trainbisect("compare", base, head, "--repo", repo, *workload, *FEW_RUNS, *limit)
    assert done.returncode == status, done.stderr + done.stdout
    assert words in done.stdout


@pytest.mark.slow
def test_run_and_stock_asv_share_one_series(repo, asv):
    release, worse = repo.git("rev-parse", "release", "worse").split()
    assert asv("run", "worse^!", *CPU, repo=repo).returncode == 0
    options = ("--bench", "mlm", "--device", "cpu", "--precision", "fp32", "--results", asv.results)
    done = trainbisect("run", "release..worse", "--repo", repo, *options)
    assert "1 measured, 1 already stored" in done.stdout, done.stderr
    ours, theirs = (asv.stored(commit, "eval_loss", "cpu", "fp32") for commit in (release, worse))
    assert theirs.value == pytest.approx(ours.value * 1.05, rel=1e-4)
    assert "torch" in ours.conditions.environment.packages
    table = asv("compare", "release", "worse", "--only-changed", repo=repo).stdout
    assert any(line.startswith("| + ") and "track_eval_loss" in line for line in table.splitlines())


@pytest.mark.slow
def test_a_crash_fails_asv_and_its_repair_passes(repo, asv):
    done = asv("continuous", "release", "crash", *CPU, repo=repo)
    assert done.returncode == 1
    assert "the head is broken (AttributeError" in done.stdout
    assert asv("continuous", "crash", "release", *CPU, repo=repo).returncode == 0
    assert asv("run", "crash^!", *CPU, repo=repo).returncode == 2
    assert asv.stored(repo.git("rev-parse", "crash"), "eval_loss", "cpu", "fp32").status is Status.FAILED


@pytest.mark.slow
@pytest.mark.parametrize(("commit", "status"), [("bcc069ddb", 1), ("d35f72964", 0)])
def test_both_gates_stop_the_loss_of_gradient_scaling_and_pass_its_repair(transformers_repo, asv, commit, status):
    done = asv("continuous", f"{commit}^", commit, *XLA, repo=transformers_repo)
    assert done.returncode == status, done.stdout
    assert ("loss_scale is worse" if status else "PERFORMANCE INCREASED") in done.stdout
    workload = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16")
    done = trainbisect("compare", f"{commit}^", commit, "--repo", transformers_repo, *workload, "--json")
    assert done.returncode == status, done.stderr
    outcomes = {each["metric"]: each["outcome"] for each in json.loads(done.stdout)["metrics"]}
    assert outcomes["loss_scale"] == ("worse" if status else "better")


@pytest.mark.slow
def test_asv_find_names_the_loss_of_gradient_scaling(transformers_repo, asv):
    benchmark = "mlm.*loss_scale.*'xla-cpu', 'fp16'"
    done = asv("find", "bcc069ddb~4..bcc069ddb", benchmark, "--invert", repo=transformers_repo)
    assert "found: bcc069dd" in done.stdout
    assert "greatest fall, which is a regression" in done.stdout
