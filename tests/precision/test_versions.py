"""Which edits start a new series for a benchmark."""

import shutil

import pytest

from trainbisect.measure import suite

PRECISION_BENCHMARKS = {"half-parity", "attention-overflow", "attention-mask", "onnx-dtypes"}


@pytest.fixture
def restarted_by(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("WORKLOADS", "PROBE"):
        folder = getattr(suite, name)
        monkeypatch.setattr(suite, name, shutil.copytree(folder, tmp_path / folder.name, ignore=ignored))

    def versions():
        return {name: suite.code_version.__wrapped__(name) for name in suite.benchmark_names()}

    def edit(path):
        before = versions()
        with (tmp_path / path).open("a") as file:
            file.write("# edited\n")
        return {name for name, version in versions().items() if version != before[name]}

    return edit


@pytest.mark.parametrize(
    ("path", "benchmarks"),
    [
        ("workloads/attention-mask.toml", {"attention-mask"}),
        ("workloads/parity.py", {"half-parity", "attention-overflow"}),
        ("workloads/architectures.py", PRECISION_BENCHMARKS),  # only through another module
        ("workloads/mlm_full.py", {"mlm"}),  # only inside a function
        ("trainbisect_probe/matmuls.py", {"mlm"}),  # only through another module of the probe
        ("workloads/process.py", {"mlm", *PRECISION_BENCHMARKS}),
        ("workloads/launch.py", {"mlm", *PRECISION_BENCHMARKS}),
        ("trainbisect_probe/behaviour.py", set()),
    ],
)
def test_an_edit_restarts_just_the_benchmarks_that_run_the_file(restarted_by, path, benchmarks):
    assert restarted_by(path) == benchmarks


def test_a_version_does_not_depend_on_where_the_tool_is_installed(request):
    here = suite.code_version("mlm")
    request.getfixturevalue("restarted_by")
    assert suite.code_version.__wrapped__("mlm") == here


def test_the_version_of_all_the_code_follows_any_edit(restarted_by):
    before = suite.code_version.__wrapped__()
    restarted_by("trainbisect_probe/behaviour.py")
    assert suite.code_version.__wrapped__() != before
