"""The commands with --asv, on a toy project with a suite."""

import html
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.repos import write_files

CONFIG = {"version": 1, "project": "toy", "repo": "..", "branches": ["main"], "environment_type": "virtualenv"}
SUITE = """
import time, toy

class Work:
    params, param_names = ([1, 2], ["a b", "c"]), ["size", "kind"]
    repeat, warmup_time = 2, 0
    def setup(self, size, kind):
        if toy.VALUE is None:
            raise NotImplementedError
    def track_loss(self, size, kind):
        return toy.VALUE * size if kind == "c" else 1
    def time_work(self, size, kind):
        time.sleep(0.02 * toy.VALUE)
"""
LOSS = ("--asv", "track_loss", "--param", "kind=c")
OWN = ("--python", sys.executable)


@pytest.fixture
def project(toy):
    files = {"asv.conf.json": json.dumps(CONFIG), "benchmarks/__init__.py": "", "benchmarks/work.py": SUITE}
    toy.start = toy.commit("Add a suite", {f"asv_bench/{name}": text for name, text in files.items()})
    return toy


def test_the_first_commit_is_named_though_a_later_one_edits_the_benchmark(project):
    culprit = project.value(2.5)
    project.commit("Rescale", {"asv_bench/benchmarks/work.py": SUITE.replace("* size", "* size * 10")})
    answer = find(f"{project.start}..main", *LOSS, *OWN, *FEW_RUNS, cwd=project.path)
    change = only_change(answer)
    assert (change["revision"], change["metric"], change["before"], change["after"]) == (culprit, "loss", 20, 50)
    assert answer["workload"] == "work.Work.track_loss, size=2, kind=c"
    assert answer["notes"] == ["Only size=2 was measured, of 1, 2. Choose another with --param size=VALUE."]
    assert "--asv track_loss --param kind=c" in answer["command"]
    assert not change["notes"]
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_a_skipped_end_is_an_error_and_no_verdict(project):
    project.value(None)
    done = trainbisect("find", *project.range, *LOSS, *OWN)
    assert_refused(done, "skips work.Work.track_loss with size=2, kind=c")


@pytest.mark.slow
def test_a_benchmark_that_begins_to_fail_is_a_regression_and_skipped_commits_are_passed_over(project):
    project.value(None)
    project.filler(4)
    project.value(1.0)
    culprit = project.code("")
    project.filler(1)
    change = only_change(find(*project.range, "--asv", "time_work", *OWN))
    assert (change["revision"], change["kind"]) == (culprit, "regression")


@pytest.mark.slow
def test_a_suite_that_imports_under_its_own_name_is_taken_from_a_url_with_its_requirements(toy):
    culprit = toy.step(before=1, after=1)
    config = {**CONFIG, "matrix": {"six": ["1.16.0"]}, "pythons": ["{}.{}".format(*sys.version_info)]}
    files = {
        "asv.conf.json": json.dumps(config),
        "benchmarks/__init__.py": "",
        "benchmarks/common.py": "import six\nSCALE = int(six.__version__.split('.')[1])",
        "benchmarks/a.py": "import toy\nfrom benchmarks.common import SCALE\ndef track_x(): return toy.VALUE * SCALE",
    }
    toy.commit("Add a suite", files)
    answer = find(f"{toy.start}..main", "--repo", toy.path.as_uri(), "--asv", "track_x", *FEW_RUNS)
    assert (only_change(answer)["revision"], only_change(answer)["after"]) == (culprit, 40)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [("--jobs", "2"), ("--ray", "local")], ids=["jobs", "ray"])
def test_several_workers_name_the_same_commit(project, workers):
    culprit = project.step(before=3, after=3)
    assert only_change(find(*project.range, *LOSS, *OWN, *FEW_RUNS, *workers))["revision"] == culprit


@pytest.mark.slow
def test_compare_check_and_metrics_take_it_too(project):
    bad = project.value(4)
    timed = ("--asv", "time_work", *OWN)
    gate = trainbisect("compare", project.start, bad, *timed, "--json", cwd=project.path)
    assert gate.returncode == 1, gate.stderr
    assert json.loads(gate.stdout)["workload"] == "work.Work.time_work, size=2, kind=a b"
    assert "time_work" in trainbisect("metrics", *timed, cwd=project.path).stdout
    project.filler(1)
    project.git("checkout", "--quiet", bad)
    check = trainbisect("check", "--like", project.start, "--unlike", "main", *LOSS, *OWN, cwd=project.path)
    assert check.returncode == 1, check.stderr
    by_values = trainbisect("check", "--like", "2", "--unlike", "8", *LOSS, *OWN, cwd=project.path)
    assert "--like GOOD --unlike BAD" in by_values.stderr


@pytest.mark.slow
def test_a_cache_outside_the_run_is_never_taken_for_no_change(project, tmp_path):
    source = f"""
import os, toy
def track_loss():
    if not os.path.exists({str(tmp_path / "kept")!r}):
        open({str(tmp_path / "kept")!r}, "w").write(str(toy.VALUE))
    return float(open({str(tmp_path / "kept")!r}).read())
"""
    project.step(before=1, after=1)
    write_files(project.path, {"asv_bench/benchmarks/work.py": source})
    (tmp_path / "kept").write_text("1.0")
    assert_refused(trainbisect("find", *project.range, "--asv", "track_loss", *OWN), "kept")


@pytest.mark.slow
def test_the_command_that_the_site_prints_for_stock_asvs_results_puts_the_culprit_on_the_site(project, tmp_path):
    before, culprit, after = project.filler(6), project.value(2.5), project.filler(6)
    folder, site = project.path / "asv_bench", tmp_path / "site"

    def asv(*arguments):
        variables = os.environ | {"HOME": str(tmp_path), "ASV_PYTHONPATH": str(project.path)}
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        subprocess.run([sys.executable, "-m", "asv", *arguments], cwd=folder, env=variables, check=True)

    def steps():
        assert trainbisect("publish", "--output", site, "--repo", project.path, cwd=folder).returncode == 0
        series = json.loads((site / "data/results.json").read_text())["series"]
        return {each["params"]["size"]: step["culprit"] for each in series for step in each["steps"]}

    asv("machine", "--yes")
    for commit in (*before[:3], *after[-3:]):
        project.git("checkout", "--quiet", commit)
        asv("run", "--python=same", "--bench", "track_loss", "--set-commit-hash", commit)
    assert steps() == {"1": None, "2": None}
    pages = html.unescape("".join(page.read_text() for page in site.rglob("*.html")))
    printed = re.search(r"trainbisect (find [^<]* --size 1 [^<]*)", re.sub("</?span>", "", pages))[1]
    assert trainbisect(*shlex.split(printed), "--results", folder / "results", cwd=project.path).returncode == 0
    assert steps() == {"1": culprit, "2": None}
