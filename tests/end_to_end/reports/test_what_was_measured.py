"""A report says what was not measured, and how to measure the same again."""

import json
import shutil
import sys

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, trainbisect
from tests.repos import write_files
from tests.toys import LOSS, SCRIPT
from trainbisect.config.installed import WORKLOADS

LOOKS_FOR_TOY = "import importlib.util\nassert importlib.util.find_spec('toy')\n"
BENCHMARK = {
    "devices.py": "def require(request):\n    pass\n",
    "looks.py": f"{LOOKS_FOR_TOY}from .protocol import Answer\ndef run(request):\n    return Answer({{'loss': 1}})\n",
    "looks.toml": 'description = ""\npackage = "other"\nextras = []\nrequirements = []\nnot_before = 2020-01-01\n'
    'devices = ["cpu"]\nprecisions = ["fp32"]\nsizes = ["tiny"]\n[metrics.loss]\nnoisy = false\ntolerance = 0.02\n',
}
WITH_OTHER_BENCHMARKS = (
    "import pathlib, trainbisect.config.installed as installed\n"
    "installed.WORKLOADS = pathlib.Path('workloads').resolve()\n"
    "from trainbisect.cli.main import main\nmain()"
)


def calls(toy, bench):
    options = ("--repo", toy.path, "--bench", bench, "--python", sys.executable)
    return {
        "find": ("find", "main~1..main", *options),
        "compare": ("compare", "main~1", "main", *options),
        "check": ("check", "--like", 1, "--unlike", 2, "--metric", "eval_loss" if bench == "mlm" else "loss", *options),
        "run": ("run", "main", "--device", "cpu", "--precision", "fp32", *options),
    }


def assert_benchmark_refused(done, command, desk, words):
    assert done.returncode == (128 if command == "check" else 2), done.stderr + done.stdout
    assert words in done.stdout + done.stderr
    assert "in place of --bench" in done.stdout + done.stderr
    assert not list(desk.glob("results/*/*-trainbisect*.json"))


@pytest.mark.parametrize("command", ["find", "compare", "check", "run"])
def test_a_benchmark_is_refused_for_a_project_that_is_built_on_what_it_measures(toy, desk, command):
    project = '[project]\nname = "toy"\nversion = "1"\ndependencies = ["transformers"]\n'
    toy.commit("Build on transformers", {"pyproject.toml": project})
    toy.value(2.5)
    # Installed, as far as the tool can tell, so that nothing is downloaded.
    write_files(desk, {"site/transformers-4.0.dist-info/METADATA": "Name: transformers\nVersion: 4.0\n"})
    done = trainbisect(*calls(toy, "mlm")[command], variables={"PYTHONPATH": str(desk / "site")})
    assert_benchmark_refused(done, command, desk, "mlm measures transformers, and never imports toy")


@pytest.mark.parametrize("command", ["compare", "run"])
def test_a_benchmark_that_only_looks_for_the_project_is_refused(toy, desk, command):
    toy.value(2.5)
    write_files(shutil.copytree(WORKLOADS, desk / "workloads"), BENCHMARK)
    done = trainbisect(*calls(toy, "looks")[command], program=(sys.executable, "-c", WITH_OTHER_BENCHMARKS))
    assert_benchmark_refused(done, command, desk, "the benchmark looks never imported toy")


def test_a_command_that_only_looks_for_the_project_is_refused(toy, desk):
    toy.value(2.5)
    (desk / "bench.py").write_text(f"{LOOKS_FOR_TOY}print('loss = 1')")
    assert_refused(trainbisect("find", *toy.range, *LOSS), "the command never imported toy")


def test_a_pass_says_that_both_sides_are_one_commit_and_that_edits_were_left_out(toy, desk):
    toy.start = toy.commit("Add a module", {"toy/idle.py": ""})
    write_files(toy.path, {"toy/idle.py": "VALUE = 9", "toy/new.py": "", "bench.py": SCRIPT, "notes.txt": ""})
    done = trainbisect("compare", "main", "HEAD", "--repo", ".", "--markdown", desk / "report.md", *LOSS, cwd=toy.path)
    assert done.returncode == 0, done.stderr
    for report in (done.stdout, (desk / "report.md").read_text().replace("\\", "")):
        assert "No regression, but both sides are one commit and uncommitted edits were not compared" in report
        assert "toy/idle.py" in report
        assert "toy/new.py were not compared" in report
        assert f"trainbisect compare {toy.start} {toy.start} " in report


def test_edits_are_no_news_where_neither_side_is_checked_out(toy):
    toy.git("tag", "v1.0")
    changed = toy.value(2.5)
    toy.git("tag", "nightly")
    toy.filler(1)
    write_files(toy.path, {"toy/__init__.py": "VALUE = 9"})
    answer = json.loads(trainbisect("compare", "1.0", "nightly", "--repo", toy.path, "--json", *FEW_RUNS, *LOSS).stdout)
    assert (answer["uncommitted"], answer["notes"]) == ([], [])
    assert answer["command"].startswith(f"trainbisect compare 1.0 {changed} ")


def test_a_search_is_repeated_by_hashes(toy):
    changed = toy.value(2.5)
    toy.git("branch", "2.0")
    answer = find("HEAD~1..2.0", "--repo", toy.path, *FEW_RUNS, *LOSS)
    assert answer["command"].startswith(f"trainbisect find {toy.start}..{changed} ")
