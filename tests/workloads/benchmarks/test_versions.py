"""A benchmark's declared version, and the digest that notices an edit to its code."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.repos import write_files
from trainbisect.workloads.benchmarks import spec as suite
from trainbisect.workloads.benchmarks import versions
from trainbisect.workloads.benchmarks.spec import load_spec
from trainbisect.workloads.benchmarks.versions import code_digest, version_of

PRECISION_BENCHMARKS = {"half-parity", "attention-overflow", "attention-mask", "onnx-dtypes"}
REVIEWED = json.loads(Path(__file__).with_name("reviewed_code.json").read_text())


@pytest.mark.parametrize("name", suite.benchmark_names())
def test_every_edit_to_a_benchmark_was_reviewed_for_its_version(name):
    if load_spec(name).version == "":
        pytest.skip("it declares no version, so every edit starts a new one")
    now = {"version": version_of(name), "code": code_digest(name)}
    assert REVIEWED.get(name) == now, (
        f"The code of {name} has changed. If that can move its values, first give it a new `version` in {name}.toml, "
        f"which starts new series. Either way, record the decision in reviewed_code.json: {json.dumps({name: now})}"
    )


@pytest.fixture
def noticed_in(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("WORKLOADS", "PROBE"):
        folder = getattr(versions, name)
        monkeypatch.setattr(versions, name, shutil.copytree(folder, tmp_path / folder.name, ignore=ignored))
    monkeypatch.setattr(suite, "WORKLOADS", versions.WORKLOADS)

    def digests():
        return {name: code_digest(name) for name in suite.benchmark_names()}

    def edit(path):
        before = digests()
        with (tmp_path / path).open("a") as file:
            file.write("# edited\n")
        return {name for name, version in digests().items() if version != before[name]}

    return edit


@pytest.mark.parametrize(
    ("path", "benchmarks"),
    [
        ("workloads/attention-mask.toml", {"attention-mask"}),
        ("workloads/parity.py", {"half-parity", "attention-overflow"}),
        ("workloads/architectures.py", PRECISION_BENCHMARKS),  # only through another module
        ("workloads/mlm_full.py", {"mlm"}),  # only inside a function
        ("trainbisect_probe/steps/matmuls.py", {"mlm", "sft"}),  # only through another module of the probe
        ("workloads/process.py", {"mlm", "sft", "invariants", "real-models", *PRECISION_BENCHMARKS}),
        ("workloads/launch.py", {"mlm", "sft", "invariants", "real-models", *PRECISION_BENCHMARKS}),
        ("trainbisect_probe/behaviour/watcher.py", set()),
    ],
)
def test_an_edit_is_noticed_in_just_the_benchmarks_that_run_the_file(noticed_in, path, benchmarks):
    assert noticed_in(path) == benchmarks


def test_a_digest_does_not_depend_on_where_the_tool_is_installed(request):
    here = code_digest("mlm")
    request.getfixturevalue("noticed_in")
    assert code_digest("mlm") == here


def test_the_digest_of_all_the_code_follows_any_edit(noticed_in):
    before = code_digest()
    noticed_in("trainbisect_probe/behaviour/watcher.py")
    assert code_digest() != before


def test_a_module_in_a_subfolder_counts(noticed_in, tmp_path):
    write_files(
        tmp_path, {"workloads/models/__init__.py": "", "workloads/models/tiny.py": "from ..masking import masked"}
    )
    with (tmp_path / "workloads/half_parity.py").open("a") as file:
        file.write("from .models.tiny import masked\n")
    assert noticed_in("workloads/models/tiny.py") == noticed_in("workloads/models/__init__.py") == {"half-parity"}
    assert noticed_in("workloads/masking.py") == {"half-parity", "mlm", "sft", "invariants", "real-models"}


@pytest.mark.parametrize(
    ("code", "released"),
    [
        ("from .protocol import Answer", "50c6588b6ca2d5926b2e"),
        ("from .further_request import further_request", "d57f1078a613800e6195"),
        ("from trainbisect_probe.step_clock import StepClock", "f0fc88c999e030a74c0c"),
        ("from trainbisect_probe.training import FirstStep", "c4aba4d7c8e69540814e"),
    ],
)
def test_a_benchmark_that_declares_no_version_keeps_its_released_digest(noticed_in, tmp_path, code, released):
    """This fails after any edit to a module that docs/benchmarks.md offers, since that would end users' own series."""
    text = (tmp_path / "workloads/half-parity.toml").read_text()
    text = re.sub(r"title = .*\ndescription = .*\n(sound = .*\nfault = .*\n)?", "", text)  # as it was released
    own = {"own.toml": re.sub(r"# Results.*\nversion.*\n", "", text), "own.py": f"{code}\n"}
    write_files(tmp_path / "workloads", own)
    version_of.cache_clear()
    assert version_of("own") == released
