"""The action's steps, on a toy project."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.command_line import assert_refused
from tests.end_to_end.action.runner import WORKFLOW, Runner, shell
from tests.indexes import wheel
from tests.toys import SCRIPT

DECLARATION = '[benchmarks.train]\ncommand = "python benchmarks/train.py"\nmetrics = "loss"\n'
FEW_RUNS = "--confidence 0.8 --min-effect '30%'"
HOSTILE = "$(touch${IFS}pwned)`touch${IFS}pwned`'\";"


@pytest.fixture
def project(toy):
    toy.git("checkout", "--quiet", "--orphan", "fresh")
    toy.start = toy.commit("Start with a benchmark", {"trainbisect.toml": DECLARATION, "benchmarks/train.py": SCRIPT})
    toy.git("branch", "-M", "main")
    return toy


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path).with_this_installation()


def check_out(project, folder, *options):
    project.git("clone", "--quiet", *options, project.path.as_uri(), folder)


def inputs_of(job):
    (step,) = (each for each in WORKFLOW["jobs"][job]["steps"] if "trainbisect" in each.get("uses", ""))
    return step["with"] | {"arguments": FEW_RUNS}


def pull_request(project, value):
    """The change is not in its last commit."""
    project.branch(HOSTILE)
    project.value(value, HOSTILE)
    project.filler(1)
    project.switch("main")
    return {"pull_request": {"title": HOSTILE, "base": {"sha": project.start}, "head": {"ref": HOSTILE}}}


def merged(project):
    project.git("merge", "--quiet", "--no-ff", "--message", HOSTILE, HOSTILE)
    return project.git("rev-parse", "HEAD")


def test_the_example_s_gate_fails_a_regression_and_its_title_stays_text(project, runner, tmp_path):
    event = pull_request(project, 2.5)
    merge = merged(project)
    check_out(project, runner.workspace, "--depth=2")
    done = runner.run(inputs_of("gate"), "pull_request", event, merge)
    assert (done.returncode, runner.outputs["verdict"]) == (1, "regression"), done.stderr
    assert "loss is worse" in Path(runner.outputs["report"]).read_text().strip() in runner.summary.read_text()
    assert not list(tmp_path.rglob("pwned"))


def test_the_example_s_nightly_job_names_the_commit_on_the_site_and_pushes_its_results(project, runner):
    culprit = project.step(before=1, after=0)
    project.git("branch", "benchmark-results", project.git("commit-tree", "-m", "Start", project.git("mktree")))
    check_out(project, runner.workspace / "source")
    check_out(project, runner.workspace / "results", "--branch=benchmark-results")
    done = runner.run(inputs_of("nightly"), "schedule")
    assert done.returncode == 0, done.stderr
    assert runner.summary.read_text().startswith("### 1 new regression\n")
    series = json.loads((runner.workspace / "site/data/results.json").read_text())["series"]
    assert [step["culprit"] for each in series if each["metric"] == "loss" for step in each["steps"]] == [culprit]
    (keep,) = (step for step in WORKFLOW["jobs"]["nightly"]["steps"] if "run" in step)
    assert shell(keep["run"], runner.workspace / keep["working-directory"]).returncode == 0
    kept = project.git("ls-tree", "--name-only", "benchmark-results").split()
    assert kept == ["benchmarks.json", "github-Linux-X64", "searches"]


def test_github_s_cache_gets_no_log_no_source_and_no_private_package(project, runner, tmp_path, monkeypatch):
    def gate(cache, *arguments):
        monkeypatch.setenv("TRAINBISECT_CACHE", str(tmp_path / cache))
        done = runner.run(
            {"bench": "train", "arguments": " ".join([FEW_RUNS, *arguments])}, "push", {"before": "HEAD~"}
        )
        assert done.returncode == 1, done.stderr
        return done

    project.code("raise ValueError('in-house')")
    check_out(project, runner.workspace)
    private = wheel("inhouse", "1.0", {"inhouse.py": "# in-house"})
    (tmp_path / private.filename).write_bytes(private.content)
    gate("cache", f"--with 'inhouse @ {(tmp_path / private.filename).as_uri()}'")
    assert runner.saved is None
    assert "installing" in gate("cache").stderr
    (environment,) = runner.saved.iterdir()
    assert (environment / "pyvenv.cfg").exists()
    assert not [file for file in runner.saved.rglob("*") if file.is_file() and b"in-house" in file.read_bytes()]
    shutil.rmtree(tmp_path / "cache")  # a new runner, with only what was saved
    assert "installing" not in gate("cache").stderr


@pytest.mark.parametrize(
    ("metric", "strict", "status"),
    [("step_ms", "false", 0), ("loss", "false", 3), pytest.param("step_ms", "true", 3, marks=pytest.mark.slow)],
)
def test_a_gate_that_cannot_tell_passes_only_if_noise_is_the_cause(project, runner, metric, strict, status):
    project.start = project.code("import random\nVALUE = 1.0\nprint('step_ms =', random.gauss(100, 1))")
    project.code("import random\nVALUE = 2.5\nprint('step_ms =', random.gauss(100, 1))")
    check_out(project, runner.workspace)
    inputs = {"bench": "train", "arguments": f"--max-measurements 4 --metric {metric}", "fail-if-inconclusive": strict}
    done = runner.run(inputs, "push", {"before": project.start})
    assert (done.returncode, runner.outputs["verdict"]) == (status, "inconclusive"), done.stderr
    assert ("::warning::" in done.stdout) == (status == 0)


@pytest.mark.slow
@pytest.mark.parametrize("base", ["", "main"])
def test_a_pull_request_s_own_branch_is_compared_with_where_it_began(project, runner, base):
    event = pull_request(project, 2.5)
    check_out(project, runner.workspace, "--branch", HOSTILE)
    assert runner.run(inputs_of("gate") | {"base": base}, "pull_request", event, "another").returncode == 1


@pytest.mark.parametrize(
    ("inputs", "event", "words"),
    [
        ({"mode": "weekly"}, "push", "neither gate nor nightly"),
        ({"mode": "nightly"}, "schedule", "fetch-depth: 0"),
        ({"mode": "nightly", "commits": "-1"}, "schedule", "whole number"),
        ({"bench": "a b"}, "push", "one benchmark"),
        ({"arguments": "'open"}, "push", "quotes"),
        ({"base": HOSTILE}, "push", "has no commit"),
        ({}, "push", "set the input `base`"),
        ({}, "pull_request_target", "set the input `base`"),
    ],
)
def test_a_wrong_input_or_clone_is_refused(project, runner, tmp_path, inputs, event, words):
    project.filler(1)
    check_out(project, runner.workspace, "--depth=1")
    assert_refused(runner.run(inputs, event, {"before": "0" * 40}), words)
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.slow
def test_it_installs_itself_and_passes_a_harmless_change(project, tmp_path):
    runner, event = Runner(tmp_path), pull_request(project, "1.00")
    merge = merged(project)
    check_out(project, runner.workspace, "--depth=2")
    done = runner.run(inputs_of("gate") | {"python": sys.executable}, "pull_request", event, merge)
    assert (done.returncode, runner.outputs["verdict"]) == (0, "no-regression"), done.stderr
