"""`run --find`, night after night, on a project's own benchmark."""

import json

import pytest

from tests.command_line import assert_refused, trainbisect
from tests.end_to_end.nightly.conftest import SCRIPT
from tests.repos import Repo


def blamed(night):
    return {(change["metric"], change["revision"]) for search in night["searches"] for change in search["changes"]}


def test_one_search_names_the_commit_that_moved_a_loss_and_a_time_since_last_night(project, tmp_path):
    project.night(f"{project.start}^..main")
    project.filler(2)
    culprit = project.code("VALUE = 2.5; SECONDS = 2.0", "Use <b>more</b> layers, @someone")
    project.filler(2)
    night = project.night("main", "--markdown", tmp_path / "night.md")
    assert len(night["searches"]) == 1
    assert blamed(night) == {("loss", culprit), ("accuracy", culprit), ("step_seconds", culprit)}
    summary = (tmp_path / "night.md").read_text()
    assert summary.startswith("### 1 new regression\n")
    assert f"`{culprit[:9]}` Use \\<b\\>more\\</b\\> layers, @\u2060someone" in summary
    assert [step["culprit"] for step in project.steps_on_the_site("step_seconds")] == [culprit]
    project.filler(1)
    night = project.night()
    assert night["searches"] == night["unsearched"] == []
    assert {(step["metric"], step["revision"]) for step in night["still_open"]} >= {("loss", culprit)}


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")  # with no bytecode, the first run would take more memory than the rest
def test_an_edit_to_the_script_is_told_once_with_what_it_moved(project):
    project.night(f"{project.start}^..main")
    project.commit("Edit it", {"benchmarks/fit.py": SCRIPT.replace("value * float", "2 * value * float")})
    told = project.run("main~1..main", "--param", "rank=8").stdout
    assert "No new step; the benchmark was edited, and loss moved\n" in told
    assert "From old to new: loss 1 → 2." in told
    assert "These commits edit benchmarks/fit.py" in told
    project.filler(1)
    assert project.night("main~2..main")["notes"] == []


def test_a_benchmark_that_never_ran_is_an_error_and_is_measured_again(project):
    project.filler(1)
    done = project.run("main~1..main", "--param", "rank=8", variables={"DRIFT": "none"})
    assert done.returncode == 2
    assert "Nothing could be compared; 1 configuration failed at every commit" in done.stdout
    assert "every commit fails: ValueError: could not convert string to float: 'none'" in done.stderr
    assert [task["status"] for task in project.night("main~1..main")["tasks"]] == ["measured"] * 2


@pytest.mark.slow
def test_two_culprits_of_one_night_keep_their_own_shares(project):
    project.night(f"{project.start}^..main")
    first, second = project.step(1.5, 1, 0), project.step(6.0, 1, 1)
    project.night()
    steps = [(step["culprit"], step["before"], step["after"]) for step in project.steps_on_the_site("loss")]
    assert steps == [(first, 1, 1.5), (second, 1.5, 6)]
    assert [step["revision"] for step in project.night()["still_open"] if step["metric"] == "loss"] == [first, second]


@pytest.mark.slow
def test_a_regression_among_commits_that_crash_is_in_the_headline(project):
    project.night(f"{project.start}^..main")
    project.code("raise KeyError('width')")
    project.filler(1)
    project.value(2.0)
    assert "\n1 new regression not pinned down" in project.run("main", "--param", "rank=8").stdout


def test_a_flag_for_searches_needs_find(project):
    assert_refused(trainbisect("run", "main", "--bench", "fit", "--min-effect", "5%", cwd=project.path), "add --find")


@pytest.mark.slow
def test_a_step_of_the_machine_s_making_blames_nobody_and_is_searched_once(project):
    project.filler(3)
    project.night(f"{project.start}..main")
    for expected in (["no-change"], [], [], []):
        project.filler(1)
        night = project.night(variables={"DRIFT": "2"})
        assert [search["verdict"] for search in night["searches"]] == expected
        assert night["still_open"] == []
    assert [step["culprit"] for step in project.steps_on_the_site("loss")] == [None]
    again = project.night("main~4..main~3", "--fresh", variables={"DRIFT": "1"})
    assert again["searches"] == []


@pytest.mark.slow
def test_a_first_night_says_that_it_compared_nothing(project):
    done = project.run("main")
    assert done.returncode == 0
    assert "Nothing could be compared for (fit, rank=8)" in done.stdout


@pytest.mark.slow
def test_a_crash_is_named_and_then_the_step_that_it_hid(project):
    project.night(f"{project.start}^..main")
    crash = project.code("raise KeyError('width')")
    project.filler(2)
    done = project.run("main", "--param", "rank=8")
    assert done.returncode == 0
    assert (done.stdout.count("the run fails"), done.stdout.count(f"culprit  {crash[:9]}")) == (1, 1)
    assert [step["culprit"] for step in project.steps_on_the_site("loss")] == [crash]
    project.value(1.0, "Mend it")
    culprit = project.step(before=2, after=1)
    assert ("loss", culprit) in blamed(project.night())


@pytest.mark.slow
def test_the_limit_leaves_the_older_step_to_the_next_night(project):
    older, newer = project.step(2.0, 1, 1), project.step(4.0, 1, 1)
    night = project.night(f"{project.start}..main", "--max-searches", "1")
    assert {commit for _, commit in blamed(night)} == {newer}
    assert {(step["bad"], step["error"]) for step in night["unsearched"]} == {(older, None)}
    assert {commit for _, commit in blamed(project.night())} == {older}


@pytest.mark.slow
def test_a_search_that_cannot_run_loses_no_other_and_is_made_later(project, tmp_path):
    older, newer = project.step(2.0, 1, 2), project.step(4.0, 2, 0)
    sweep = trainbisect("run", f"{project.start}..main", "--bench", "fit", "--results", project.results, cwd=project)
    assert sweep.returncode == 0
    shallow = tmp_path / "shallow"
    Repo(tmp_path / "elsewhere").git("clone", "--quiet", "--depth", "3", project.path.as_uri(), shallow)
    night = project.night("main", "--repo", shallow, status=2)
    assert {commit for _, commit in blamed(night)} == {newer}
    assert {step["bad"] for step in night["unsearched"] if "shallow" in step["error"]} == {older}
    assert {commit for _, commit in blamed(project.night())} == {older}


@pytest.mark.slow
def test_results_of_another_branch_make_no_step(project):
    project.filler(1)
    project.branch("experiment")
    project.value(9.0)
    project.night(f"{project.start}..experiment", "--max-measurements", "2")
    project.switch("main")
    project.filler(2)
    night = project.night()
    assert night["searches"] == night["unsearched"] == night["still_open"] == []


@pytest.mark.slow
@pytest.mark.parametrize("workers", [("--jobs", "2"), ("--ray", "local", "--jobs", "2")], ids=["jobs", "ray"])
def test_workers_find_a_slowdown_that_the_site_then_names(project, workers):
    project.filler(2)
    culprit = project.code("VALUE = 1.0; SECONDS = 2.0")
    project.filler(2)
    done = project.run(f"{project.start}..main", "--steps", "2", "--json", *workers)
    assert done.returncode == 0, done.stderr
    night = json.loads(done.stdout)
    assert [search["params"] for search in night["searches"] if search["changes"]] == [{"rank": "8"}, {"rank": "64"}]
    assert blamed(night) == {("step_seconds", culprit)}
    assert [step["culprit"] for step in project.steps_on_the_site("step_seconds")] == [culprit] * 2
    assert project.night("main", *workers)["searches"] == []
