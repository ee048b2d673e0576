"""Each command, with a benchmark of trainbisect.toml."""

import json
import os
import subprocess
import sys

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.end_to_end.explain.conftest import MODEL
from tests.repos import write_files

SCRIPT = """\
import sys, toy
print("wiggle =", toy.VALUE * int(sys.argv[1]))
print("loss = 1.25")
"""
DECLARATION = """\
[benchmarks.my-fit]
command = ["python", "benchmarks/fit.py", "{rank}"]
params = { rank = [8, 64] }
metrics = { wiggle = { better = "higher", tolerance = "20%" } }
"""
FIT = ("--bench", "my-fit")


@pytest.fixture
def project(toy, monkeypatch):
    toy.start = toy.commit("Add a benchmark", {"benchmarks/fit.py": SCRIPT, "trainbisect.toml": DECLARATION})
    monkeypatch.chdir(toy.path / "benchmarks")
    return toy


def test_find_takes_the_repository_the_direction_and_the_folder_from_the_file(project):
    culprit = project.step(0.5, before=1, after=0)
    answer = find(f"{project.start}..main", *FIT, "--param", "rank=64", *FEW_RUNS)
    change = only_change(answer)
    assert (change["revision"], change["kind"], change["before"], change["after"]) == (culprit, "regression", 64, 32)
    assert "--bench my-fit --param rank=64" in answer["command"]
    assert (answer["notes"], change["notes"]) == ([], [])


@pytest.mark.parametrize(
    ("flags", "status"), [((), 0), pytest.param(("--min-effect", "5%"), 1, marks=pytest.mark.slow)]
)
def test_a_gate_has_the_file_s_tolerance_unless_a_flag_overrides_it(project, flags, status):
    project.value(0.875)
    done = trainbisect("compare", project.start, "main", *FIT, *FEW_RUNS, *flags)
    assert done.returncode == status, done.stderr + done.stdout
    assert "Only rank=8 was measured" in done.stdout
    assert ("No regression, but only rank=8 was compared" in done.stdout) == (status == 0)


@pytest.mark.slow
def test_check_takes_it(project):
    bad = project.value(0.5)
    project.filler(1)
    assert trainbisect("check", "--like", project.start, "--unlike", bad, *FIT).returncode == 1


@pytest.mark.slow
@pytest.mark.torch
def test_explain_takes_it_and_find_explains_its_culprit(project):
    script = "import torch, toy\ntorch.manual_seed(0)\ntoy.step(model := toy.Model(), torch.ones(2, 4))\n"
    script += "print('wiggle =', model.head.weight.grad.norm().item())\n"
    files = {"benchmarks/fit.py": script, "trainbisect.toml": DECLARATION + 'with = ["torch", "numpy"]\n'}
    good = project.commit("Add a model", files | {"toy/__init__.py": MODEL})
    project.code(MODEL.replace("enabled=False", "enabled=True"))
    explained = json.loads(trainbisect("explain", good, "main", *FIT, "--json").stdout)
    for explanation in (explained, only_change(find(f"{good}..main", *FIT, *FEW_RUNS, explained=True))["explanation"]):
        assert "autocast" in [each["aspect"] for each in explanation["differences"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("benchmarks.json", '[{"model": "a", "score": 1}]'),
        ("benchmarks.json", '{"model": "a"}\n{"model": "b"}\n'),
        ("benchmarks.json", '{"version": 1, "mmlu": {"name": "mmlu", "score": 0.5}}'),
        ("box/machine.json", '{"cpu": "the fast one"}'),
    ],
)
def test_run_refuses_a_file_of_the_project_s_where_an_index_would_go_and_changes_nothing(project, name, text):
    results = project.path / "benchmarks/results"
    write_files(results, {name: text})
    done = trainbisect("run", "main", *FIT, variables={"TRAINBISECT_MACHINE": "box"})
    assert_refused(done, f"results/{name}", "--results with another folder")
    assert "to make" not in done.stderr
    assert {path: path.read_text() for path in results.rglob("*") if path.is_file()} == {results / name: text}


def test_stock_asv_reads_a_sweep_and_an_edited_script_is_measured_again(project, tmp_path):
    def statuses(span):
        done = trainbisect("run", span, *FIT, "--param", "rank=8", "--results", tmp_path / "results", "--json")
        return [task["status"] for task in json.loads(done.stdout)["tasks"]]

    bad = project.value(0.5)
    assert statuses(f"{project.start}..main") == ["measured"] * 2
    config = {"version": 1, "project": "toy", "repo": str(project), "branches": ["main"]}
    (tmp_path / "asv.conf.json").write_text(json.dumps(config))
    (machine,) = (each.name for each in (tmp_path / "results").iterdir() if each.is_dir())

    def asv(*arguments):
        variables = os.environ | {"HOME": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-m", "asv", *arguments], cwd=tmp_path, env=variables, text=True
        )

    table = asv("compare", project.start, bad, "--machine", machine)
    (row,) = (line.replace("|", " ").split() for line in table.splitlines() if "track_wiggle('8')" in line)
    assert row[-4:] == ["8.0", "4.0", "0.50", "my_fit.MyFit.track_wiggle('8')"]
    asv("publish")
    assert list(tmp_path.glob("html/graphs/**/my_fit.MyFit.track_wiggle.json"))

    assert statuses("main") == ["stored"]
    write_files(project.path, {"benchmarks/fit.py": SCRIPT + "print('more')"})
    assert statuses("main") == ["measured"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--bench", "my-fti"), "--bench my-fit"),
        ((*FIT, "--param", "rnak=8"), "--param rank=VALUE"),
        ((*FIT, "--param", "rank=9"), "benchmarks.my-fit.params in ../trainbisect.toml"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_one(project, flags, words):
    project.filler(1)
    assert_refused(trainbisect("compare", project.start, "main", *flags), words)


@pytest.mark.parametrize(("name", "advice"), [("wigle", "write wiggle in place of wigle"), ("f1", "print it")])
def test_a_missing_metric_is_traced_to_the_file(project, name, advice):
    project.commit("Misspell it", {"trainbisect.toml": DECLARATION.replace("wiggle", name)})
    assert_refused(trainbisect("compare", project.start, "main", *FIT), advice, "trainbisect.toml")


def test_a_sweep_of_an_asv_suite_is_left_to_asv(project):
    assert_refused(trainbisect("run", "main", "--asv", "time_fit"), "`asv run`")


def test_init_adds_a_benchmark_that_runs_and_never_harms_the_file(project, monkeypatch):
    monkeypatch.chdir(project.path)
    file, command = project.path / "trainbisect.toml", ("--", "python", "benchmarks/fit.py")
    assert_refused(trainbisect("init", *command), "IndexError")
    assert_refused(trainbisect("init", "--name", "my_fit", *command, "2"), "already")
    assert_refused(trainbisect("init", *command, "2", "--api_key", "madeup-sesame"), "secret")
    assert file.read_text() == DECLARATION
    assert trainbisect("init", *command, "2").returncode == 0
    added = file.read_text().removeprefix(DECLARATION)
    assert '\nloss = { better = "lower", tolerance = "2%" }\n' in added
    assert "\n# wiggle = " in added
    assert trainbisect("run", "main", "--bench", "fit").stdout.startswith("fit: 1 measured")
