"""`run`, with a workload that needs no torch in the place of mlm. test_training.py has the real one."""

import math
import sys
from dataclasses import dataclass, replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.command_line import assert_refused, trainbisect
from tests.indexes import serve_index, wheel
from tests.stock_asv import MACHINE
from trainbisect.base.errors import SetupError
from trainbisect.commands.requests.options import options_from
from trainbisect.commands.sweep.plan import spread
from trainbisect.commands.sweep.run import sweep
from trainbisect.config.machine import this_machine
from trainbisect.report.sweep.terminal import sweep_summary
from trainbisect.values.environment import EnvironmentSpec
from trainbisect.values.measurement import observed
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import SweepRequest
from trainbisect.values.progress import Observer
from trainbisect.values.results import ENVIRONMENT_NAME, Status
from trainbisect.values.workload import Launch
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.spec import load_spec

HEALTHY = {"samples_per_second": 100.0, "eval_loss": 2.0, "train_loss": 3.0, "perplexity": 7.4, "matmul_bits": 32.0}
CPU = {"device": ("cpu",), "precision": ("fp32",)}


@dataclass(frozen=True)
class StandIn(Benchmark):
    """Each run only imports the toy, in an empty environment. Its values are those that the test has chosen."""

    trainings: "Trainings" = None

    @property
    def environment(self):
        return EnvironmentSpec(python=self.trainings.pythons.get(self.params["precision"]))

    def launch(self, runtime, scratch):
        return Launch((str(runtime.python), "-c", "import toy"))

    def read(self, blank, scratch, output, events):
        self.trainings.runs.append(blank.revision)
        change = self.trainings.changes.get(blank.revision, {})
        if (self.device, self.params["precision"]) == ("cpu", "fp16"):
            change = Failure.unavailable("no fp16 on this cpu")
        if isinstance(change, Failure):
            return replace(blank, failure=change)
        return replace(blank, metrics=observed(HEALTHY | {"loss_scale": 65536.0} | change))


class Trainings:
    """Every commit is healthy, but for those in `changes`. The CPU has no fp16."""

    def __init__(self, toy, results):
        self.changes = {}
        self.pythons = {}  # by precision
        self.runs = []
        self._toy = toy
        self._results = results

    def benchmark_of(self, configuration):
        return StandIn(load_spec(configuration.bench), configuration.params, trainings=self)

    def sweep(self, *spans, named=CPU, steps=None, **flags):
        self.runs.clear()
        spans, options = spans or ((self._toy.start, "main"),), options_from({"repo": str(self._toy), **flags})
        return sweep(SweepRequest(spans, ("mlm",), self._results, options, named, steps), Observer())


@pytest.fixture
def trainings(toy, asv, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("trainbisect.environments.xla.require_wheels", lambda: None)
    made = Trainings(toy, asv.results)
    monkeypatch.setattr("trainbisect.workloads.families.benchmark_of", made.benchmark_of)
    this_machine.cache_clear()
    yield made
    this_machine.cache_clear()


def marks(table):
    """The changes that `asv compare` shows, by metric and device."""
    rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines() if "track_" in line]
    return {row[5].removeprefix("mlm.Mlm.track_"): row[1] for row in rows if row[1]}


@given(st.integers(2, 300), st.integers(2, 400))
def test_steps_are_distinct_even_and_hold_both_ends(length, steps):
    taken = spread(range(length), steps)
    gaps = {later - earlier for earlier, later in pairwise(taken)}
    assert (len(set(taken)), taken[0], taken[-1]) == (min(length, steps), 0, length - 1)
    assert max(gaps) - min(gaps) <= 2


def test_what_is_stored_is_not_measured_again(toy, trainings):
    commits = [toy.start, *toy.filler(8)]
    trainings.sweep(steps=3)
    assert sorted(trainings.runs) == sorted(commits[::4])
    trainings.sweep()
    assert sorted(trainings.runs) == sorted(set(commits) - set(commits[::4]))
    trainings.sweep((commits[3],), fresh=True)
    assert trainings.runs == [commits[3]]


def test_each_set_of_pins_is_measured_once_under_a_name_without_paths(toy, asv, trainings):
    with serve_index(wheel("lib", "2.1"), wheel("lib", "2.2")) as index:
        for pins in ({}, {"requirements": ("lib==2.1",)}, {"requirements": ("lib==2.2",)}, {"python": sys.executable}):
            for expected in ([toy.start], []):
                trainings.sweep(("main",), index_url=index.url, **pins)
                assert trainings.runs == expected
    paths = list(asv.results.glob(f"*/{toy.start[:8]}-*.json"))
    assert (len(paths), sum(path.stem.endswith(ENVIRONMENT_NAME) for path in paths)) == (4, 1)
    assert not any(sys.prefix in path.read_text() for path in paths)


def test_a_truncated_file_is_named_set_aside_and_measured_again(toy, asv, trainings):
    victim = toy.filler(3)[1]
    trainings.sweep()
    path = asv.results / MACHINE / f"{victim[:8]}-{ENVIRONMENT_NAME}.json"
    others = {file: file.read_bytes() for file in path.parent.iterdir() if file.stem != path.stem}
    stump = path.read_bytes()[:200]
    path.write_bytes(stump)
    record = trainings.sweep()
    assert trainings.runs == [victim]
    assert f"set aside {MACHINE}/{path.name}" in sweep_summary(record)
    assert [file.read_bytes() for file in (asv.results / ".set-aside").iterdir()] == [stump]
    assert asv.stored(victim, "eval_loss", "cpu", "fp32").value == 2.0
    assert others == {file: file.read_bytes() for file in others}


def test_what_is_missing_is_skipped_with_its_reason(toy, asv, trainings):
    summary = sweep_summary(trainings.sweep(("main",), named={}))
    assert "mlm, cuda, fp32: 1 skipped\n  skipped: the device cuda needs an NVIDIA GPU" in summary
    assert "mlm, cpu, fp16: 1 skipped\n  skipped: no fp16 on this cpu" in summary
    assert asv.stored(toy.start, "eval_loss", "cpu", "fp16").status is Status.SKIPPED
    assert asv.stored(toy.start, "eval_loss", "cpu", "bf16").status is Status.MEASURED


def test_a_named_precision_must_run_on_some_device(trainings):
    assert trainings.sweep(("main",), named={"device": ("cpu", "xla-cpu"), "precision": ("fp32", "fp16")})
    with pytest.raises(SetupError, match="--precision fp16"):
        trainings.sweep(("main",), named={"device": ("cpu",), "precision": ("fp32", "fp16")})


def test_a_crash_is_a_result_and_the_sweep_goes_on(toy, asv, trainings):
    crashed, last = toy.filler(2)
    trainings.changes[crashed] = Failure(FailureKind.CRASH, "KeyError")
    assert f"2 measured, 1 failed\n  failed at {crashed[:9]}: KeyError" in sweep_summary(trainings.sweep())
    assert asv.stored(crashed, "eval_loss", "cpu", "fp32").status is Status.FAILED
    assert asv.stored(last, "eval_loss", "cpu", "fp32").status is Status.MEASURED


def test_a_configuration_that_cannot_be_set_up_does_not_stop_the_others(toy, trainings):
    toy.filler(2)
    trainings.pythons["fp32"] = "/nowhere/python"
    summary = sweep_summary(trainings.sweep(named={"device": ("cpu",), "precision": ("fp32", "bf16")}))
    assert "mlm, cpu, fp32: 3 not set up\n  not set up: --python /nowhere/python is not a working" in summary
    assert "mlm, cpu, bf16: 3 measured" in summary


def test_asv_compare_knows_each_metric_s_direction_and_tolerance(toy, asv, trainings):
    (head,) = toy.filler(1)
    trainings.changes[head] = {"samples_per_second": 70.0, "eval_loss": 2.1, "loss_scale": 1.0}
    trainings.sweep(named={"device": ("cpu", "xla-cpu"), "precision": ("fp32", "fp16")})
    worse = {
        "samples_per_second('cpu', 'fp32')",
        "eval_loss('cpu', 'fp32')",
        "eval_loss('xla-cpu', 'fp32')",
        "eval_loss('xla-cpu', 'fp16')",
        "loss_scale('xla-cpu', 'fp16')",
    }
    assert marks(asv("compare", toy.start, head, repo=toy).stdout) == dict.fromkeys(worse, "+")
    assert marks(asv("compare", head, toy.start, repo=toy).stdout) == dict.fromkeys(worse, "-")


def test_asv_shows_a_nan_as_a_failure_and_publishes_beside_an_infinity(toy, asv, trainings):
    (head,) = toy.filler(1)
    trainings.changes[head] = {"eval_loss": math.nan, "perplexity": math.inf}
    trainings.sweep()
    assert marks(asv("compare", toy.start, head, repo=toy).stdout)["eval_loss('cpu', 'fp32')"] == "!"
    assert not any("Infinity" in path.read_text() for path in asv.results.glob("*/*.json"))
    assert asv("publish", repo=toy).returncode == 0
    assert list((asv.folder / ".asv/html/graphs").rglob("mlm.Mlm.track_samples_per_second.json"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["main", "--bench", "mml"], "mlm"),
        (["main", "--bench", "mlm", "--device", "tpu"], "xla-cpu"),
        (["main", "--bench", "mlm", "--device", "cpu", "--device", "cuda"], "NVIDIA GPU"),
        (["nowhere..main", "--bench", "mlm"], "nowhere"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(toy, desk, arguments, words):
    assert_refused(trainbisect("run", *arguments, "--repo", toy.path, variables={"CUDA_VISIBLE_DEVICES": ""}), words)
    assert not (desk / "results").exists()


def test_a_commit_whose_packaging_cannot_be_read_is_skipped_and_the_sweep_goes_on(toy, trainings):
    broken = toy.commit("Break the packaging", {"pyproject.toml": "["})
    toy.commit("Mend it", {"pyproject.toml": None})
    assert f"2 measured, 1 skipped\n  skipped at {broken[:9]}: this revision's" in sweep_summary(trainings.sweep())
