"""A benchmark's options, and the environment that follows from them."""

import json
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from benchmarks.workloads.architectures import ARCHITECTURES

from tests.command_line import assert_refused, trainbisect
from tests.in_process import InProcess
from trainbisect.base.errors import SetupError
from trainbisect.environments.resolved import ResolvedPool
from trainbisect.indexes.settings import IndexSettings
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import PEAK_GPU_MEMORY, Environment
from trainbisect.values.records.comparison import is_regression
from trainbisect.values.revision import Project, Source
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.series import benchmark_of, configuration_of, group_of
from trainbisect.workloads.benchmarks.spec import Variant, benchmark_names, load_spec

MASK = Benchmark(load_spec("attention-mask"))


def mask_with(**params):
    return replace(MASK, given=params)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--bench half-parity --model xlnt", ["no model 'xlnt'", "xlnet"]),
        ("--bench half-parity --runtime ort", ["takes no --runtime"]),
        ("--bench mlm --runtime torch", ["takes no --runtime"]),
        ("--bench attention-mask --runtime onnx", ["no runtime 'onnx'", "torch, ort"]),
        ("--bench attention-overflow --max-steps 3", ["takes no --max-steps"]),
        ("--bench onnx-dtypes --precision bf16 --metric ort_runs", ["--precision fp16"]),
    ],
)
def test_an_option_that_a_benchmark_lacks_is_refused(flags, words):
    assert_refused(trainbisect("find", "4.20.1..4.21.0", *flags.split()), *words)


def test_a_text_file_is_refused_where_it_would_be_ignored():
    with pytest.raises(SetupError, match="takes no --data"):
        replace(MASK, data=Path(__file__)).validate()


def test_naming_a_default_is_the_same_workload_as_leaving_it_out():
    named = mask_with(model="bert", runtime="torch")
    swept = benchmark_of(configuration_of("attention-mask", ("cpu", "fp32", "bert")))
    assert named.fingerprint == swept.fingerprint == MASK.fingerprint


@pytest.mark.parametrize("change", [{"model": "gpt2"}, {"runtime": "ort"}])
def test_another_model_or_runtime_is_another_workload_and_says_so(change):
    other = mask_with(**change)
    assert other.fingerprint != MASK.fingerprint
    assert set(change.values()) <= set(other.description.split(", "))


@pytest.mark.parametrize("name", sorted(set(benchmark_names()) - {"mlm", "sft", "invariants", "real-models"}))
def test_every_declared_model_can_be_built_and_is_a_parameter_in_asv(name):
    models = load_spec(name).models
    assert set(models) <= set(ARCHITECTURES)
    assert group_of(name).params["model"] == models


def test_a_runtime_s_pins_apply_to_that_runtime_and_device_alone():
    plain, ort = MASK.environment, mask_with(runtime="ort").environment
    on_gpu = mask_with(runtime="ort", device="cuda").environment

    def builds(each):
        return [line.partition("==")[0] for line in each.requirements if line.startswith("onnxruntime")]

    assert [builds(each) for each in (plain, ort, on_gpu)] == [
        [],
        ["onnxruntime-training-cpu"],
        ["onnxruntime-training"],
    ]
    assert ort.not_before > plain.not_before


def test_a_revision_s_cap_on_torch_does_not_bind_a_benchmark_that_chooses_its_own(tmp_path):
    capped = Project("transformers", requirements=("tokenizers<0.13",), extras={"torch": ("torch<1.12",)})
    needs = ResolvedPool(
        Benchmark(load_spec("half-parity")).environment, tmp_path, IndexSettings(), print
    ).requirements(capped, capped)
    assert "tokenizers<0.13" in needs.requirements
    assert "torch<1.12" not in needs.requirements


@pytest.fixture
def launch_with_build(tmp_path):
    python = tmp_path / "environment" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)

    def launch(code, read_only=False):
        variant = Variant(("cpu",), ("ort",), (), date.min, ("-c", code))
        benchmark = replace(mask_with(runtime="ort"), spec=replace(MASK.spec, variants=(variant,)))
        runtime = Runtime(
            python, Environment("key", "3.10", {}), Source(tmp_path, (), (), Project(None)), read_only=read_only
        )
        benchmark.launch(runtime, tmp_path)
        return json.loads((tmp_path / "request.json").read_text())

    return launch


def test_a_build_runs_once_in_an_environment(launch_with_build, tmp_path):
    for _ in range(2):
        request = launch_with_build(f"open({str(tmp_path / 'built')!r}, 'a').write('x')")
    assert (tmp_path / "built").read_text() == "x"
    assert request["options"]["runtime"] == "ort"


def test_nothing_is_built_in_the_user_s_own_environment(launch_with_build, tmp_path):
    launch_with_build(f"open({str(tmp_path / 'built')!r}, 'a')", read_only=True)
    assert not (tmp_path / "built").exists()
    assert [path.name for path in (tmp_path / "environment").iterdir()] == ["bin"]


def test_a_failed_build_is_a_set_up_error_and_is_tried_again(launch_with_build):
    for _ in range(2):
        with pytest.raises(SetupError, match="one-time build failed") as refusal:
            launch_with_build("raise SystemExit('no compiler')")
        assert "| no compiler" in refusal.value.details


@pytest.mark.parametrize("name", ["mlm", "sft"])
@pytest.mark.parametrize(("gibibytes", "fails"), [(21, False), (60, True)])
def test_a_gate_on_a_gpu_judges_its_memory(name, gibibytes, fails):
    metric = Benchmark(load_spec(name), {"device": "cuda"}).metric(PEAK_GPU_MEMORY)

    def run(revision, launcher):
        return {PEAK_GPU_MEMORY: (gibibytes if revision.id == "1" else 20) * 2.0**30}

    (comparison,) = InProcess(run, PEAK_GPU_MEMORY, seed="1", built_in=True).compare(metric)
    assert (is_regression(comparison), comparison.outcome.value) == (fails, "worse" if fails else "same")
