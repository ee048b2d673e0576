import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks import workloads


@pytest.fixture
def folder(tmp_path):
    """A copy of the workloads to which a test can add a benchmark. It asks nothing of a device, so needs no torch."""
    copy = shutil.copytree(Path(workloads.__file__).parent, tmp_path / "any name")
    (copy / "devices.py").write_text("def require(request): pass\n")
    return copy


def add_benchmark(folder, body):
    (folder / "new-one.toml").touch()
    (folder / "new_one.py").write_text(f"import sys\nfrom .protocol import *\ndef run(request):\n    {body}\n")


def launch(folder, **changes):
    answer = folder.parent / "answer.json"
    fields = {"schema": 1, "benchmark": "new-one", "device": "cpu", "precision": "fp32", "size": "tiny"}
    fields |= {"options": {}, "metrics": None, "tmp": str(folder.parent), "answer": str(answer), **changes}
    request = folder.parent / "request.json"
    request.write_text(json.dumps(fields))
    # -S leaves out site-packages: launching must need nothing but the standard library.
    run = subprocess.run([sys.executable, "-S", folder / "launch.py", request], capture_output=True, text=True)
    return run, json.loads(answer.read_text()) if answer.exists() else None


def test_a_declared_benchmark_gets_its_options_and_its_answer_is_written(folder):
    add_benchmark(folder, "return Answer(metrics={'steps': request.max_steps})")
    run, answer = launch(folder, options={"max_steps": 3, "model": None})
    assert run.returncode == 0
    assert answer == {
        "schema": 1,
        "metrics": {"steps": 3},
        "samples": {},
        "facts": {},
        "notes": [],
        "unavailable": None,
    }


def test_values_that_are_not_finite_are_written_as_words(folder):
    add_benchmark(folder, "return Answer(metrics={name: float(name) for name in ('nan', 'inf', '-inf')})")
    assert launch(folder)[1]["metrics"] == {"nan": "nan", "inf": "inf", "-inf": "-inf"}


def test_no_workload_module_can_shadow_a_top_level_one(folder):
    add_benchmark(folder, "import compat")
    assert "No module named 'compat'" in launch(folder)[0].stderr


def test_a_crash_fails_the_process_and_leaves_no_answer(folder):
    add_benchmark(folder, "raise RuntimeError('broken revision')")
    run, answer = launch(folder)
    assert (run.returncode, answer) == (1, None)
    assert run.stderr.endswith("RuntimeError: broken revision\n")


def test_an_unknown_benchmark_is_unavailable_and_the_known_ones_are_named(folder):
    run, answer = launch(folder, benchmark="compat")
    assert run.returncode == 0
    assert "mlm" in answer["unavailable"]


def test_an_xla_device_without_torch_xla_is_unavailable(folder):
    run, answer = launch(folder, benchmark="mlm", device="xla-cpu")
    assert (run.returncode, answer["metrics"]) == (0, {})
    assert "needs torch_xla" in answer["unavailable"]


def test_a_request_in_another_schema_is_refused(folder):
    run, answer = launch(folder, schema=2)
    assert answer is None
    assert "schema 2" in run.stderr
