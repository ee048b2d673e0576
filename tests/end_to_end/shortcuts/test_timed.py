"""The scripts print a made-up time with seeded noise, so that no test depends on the machine's speed."""

import json
import subprocess

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, find, only_change, trainbisect, wait_until

SCRIPT = """
import os, random
{before}
import toy, heavy
{after}
warm = heavy.how() != 'cold'
with open(os.environ['TRAINBISECT_JOURNAL'] + '/runs', 'a') as runs:
    random.seed(runs.tell())
    runs.write(heavy.how() + '\\n')
print('step_ms =', 100 * ({value}) * random.lognormvariate(0, 0.01))
"""
TIME = ("--metric", "step_ms", "--", "python", "bench.py")
SLOWER = "def value():\n    return 2"


@pytest.fixture
def bench(desk, tmp_path, monkeypatch, writable):
    """Writes the script, and returns a function that lists how each run began."""
    monkeypatch.setenv("TRAINBISECT_JOURNAL", str(journal := tmp_path / "journal"))
    journal.mkdir(exist_ok=True)

    def write(value="toy.value()", before="", after=""):
        (desk / "bench.py").write_text(SCRIPT.format(value=value, before=before, after=after))
        return lambda: (journal / "runs").read_text().split()

    return write


def step(toy, code=SLOWER, around=3):
    toy.filler(around)
    culprit = toy.code(code)
    toy.filler(around)
    return culprit


def compared(toy, *options, command=TIME):
    done = trainbisect("compare", toy.start, "main", "--repo", toy, "--json", *options, *command)
    return json.loads(done.stdout)


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_the_ends_and_the_two_sides_of_a_large_step_run_cold(toy, heavy, bench, jobs):
    starts, culprit = bench(), step(toy, around=12)
    change = only_change(find(*toy.range, *heavy, "--jobs", jobs, *TIME))
    assert change["revision"] == culprit
    assert (change["before"], change["after"]) == pytest.approx((100, 200), rel=0.04)
    assert starts().count("cold") == 4 < starts().count("forked")
    assert starts().count("preloaded") >= 3


def test_a_script_passes_a_gate_on_cold_runs_alone(toy, heavy, bench):
    starts = bench()
    toy.code("def value(): return 1")
    assert compared(toy, *heavy)["verdict"] == "no-regression"
    assert set(starts()) == {"cold"}


def test_a_lock_that_a_library_takes_as_it_loads_gets_no_run_stuck(toy, heavy, bench):
    bench(after="import locking")
    culprit = step(toy)
    assert only_change(find(*toy.range, *heavy, "--timeout", 20, *TIME))["revision"] == culprit


def test_a_gate_on_the_whole_process_keeps_its_runs_cold(toy, heavy, bench):
    bench()
    toy.code("import time\ntime.sleep(1.5)\ndef value(): return 1")
    answer = compared(toy, *heavy, command=TIME[2:])
    outcomes = {each["metric"]: each["outcome"] for each in answer["metrics"]}
    assert (outcomes["wall_seconds"], answer["verdict"]) == ("worse", "regression")


@pytest.mark.parametrize(
    "script",
    [
        # The time includes the libraries' imports, and the culprit makes a slower use of one.
        {"value": "0.1 + (0 if warm else toy.value())"},
        # The culprit imports a library that only the script used to import, after the timed part.
        {"value": "1 + 0.14 * (toy.value() > 1 and not extra.IS_AHEAD)", "after": "import extra"},
    ],
    ids=["start-up", "moved import"],
)
def test_a_slowdown_of_imports_is_found_cold(toy, heavy, bench, script):
    bench(**script)
    culprit = step(toy, around=1)
    done = trainbisect("find", *toy.range, *heavy, "--no-explain", *TIME)
    assert f"culprit      {culprit[:9]}" in done.stdout
    assert "; going on cold" in done.stderr
    assert compared(toy, *heavy)["verdict"] == "regression"


def test_a_library_that_only_the_bad_end_imports_is_imported_in_each_warm_run(toy, heavy, bench):
    starts = bench()
    culprit = step(toy, "import os, extra\ndef value():\n    return 1 + (not extra.IS_AHEAD)")
    assert only_change(find(*toy.range, *heavy, *TIME))["revision"] == culprit
    assert starts().count("cold") == 4


def test_a_variable_that_the_script_sets_before_an_import_holds_in_warm_runs(toy, heavy, bench):
    starts = bench("toy.value() / heavy.THREADS", "os.environ['THREADS'] = '4'", "os.environ['THREADS'] = '9'")
    culprit = step(toy)
    change = only_change(find(*toy.range, *heavy, *TIME))
    assert (change["revision"], change["before"]) == (culprit, pytest.approx(25, rel=0.04))
    assert starts().count("cold") == 4


def test_variables_that_are_put_back_count_as_unchanged(toy, heavy, bench):
    starts = bench(before="saved = dict(os.environ); os.environ.clear(); os.environ.update(saved)")
    culprit = step(toy, around=1)
    assert only_change(find(*toy.range, *heavy, *TIME))["revision"] == culprit
    assert starts().count("cold") == 4


def test_a_commit_that_sets_a_variable_before_an_import_is_blamed(toy, heavy, bench):
    starts = bench("1 + 0.08 * heavy.THREADS")
    culprit = step(toy, "import os\nos.environ['THREADS'] = '3'", around=1)
    assert only_change(find(*toy.range, *heavy, *TIME))["revision"] == culprit
    assert set(starts()) == {"cold"}


def test_a_slowdown_late_in_a_run_is_seen_by_warm_runs(toy, heavy, bench):
    steps = "times = [toy.value() if step >= 25 else 1 for step in range(30)]"
    starts = bench("sum(times) / 30", after=f"{steps}\nfor each in times: print('step_ms =', 100 * each)")
    culprit = step(toy, "def value():\n    return 7")
    change = only_change(find(*toy.range, *heavy, *TIME))
    after_the_warm_up = (20 * 100 + 5 * 700 + 200) / 26
    assert (change["revision"], change["after"]) == (culprit, pytest.approx(after_the_warm_up, rel=0.04))
    assert starts().count("cold") == 4


@pytest.mark.usefixtures("writable")
def test_a_launcher_is_forked_and_its_ranks_start_afresh(toy, heavy, bench, desk):
    starts, culprit = bench(), step(toy)
    assert only_change(find(*toy.range, *heavy, *TIME[:3], "launch", "bench.py"))["revision"] == culprit
    assert set(starts()) == {"cold"}
    assert (desk / "launches").read_text().split().count("cold") == 4


def test_a_variable_that_only_commits_in_the_middle_set_before_an_import_gets_no_later_one_blamed(toy, heavy, bench):
    bench("max(heavy.THREADS, toy.THREADS)")
    toy.start = toy.code("THREADS = 1")
    culprit = step(toy, "import os\nos.environ['THREADS'] = '3'\nTHREADS = 1", around=1)
    toy.code("THREADS = 3")
    assert only_change(find(*toy.range, *heavy, *TIME))["revision"] == culprit


def test_a_credential_that_the_script_sets_is_not_stored(toy, heavy, bench, toy_cache):
    bench(after="os.environ['HF_TOKEN'] = 'hunter2' * 3\nimport extra")
    toy.code(SLOWER)
    assert compared(toy, *heavy)["verdict"] == "regression"
    stored = "".join(file.read_text() for file in (toy_cache / "trainbisect/warm").iterdir())
    assert "heavy" in stored
    assert "hunter2" not in stored


def test_a_search_that_is_killed_halfway_keeps_the_runs_that_it_made(toy, heavy, bench, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_SEED", "0")
    starts = bench()
    toy.filler(20)
    culprit = step(toy, around=15)
    search = (*toy.range, *heavy[: -len(FEW_RUNS)])
    alone = find(*search, *TIME)["measurements"]
    halfway = alone + alone // 2 + 1
    bench(f"__import__('time').sleep(600) if len(open(runs.name).readlines()) == {halfway} else toy.value()")
    with subprocess.Popen([*PROGRAM, "find", *search, "--fresh", *TIME], stderr=subprocess.DEVNULL) as killed:
        wait_until(lambda: len(starts()) == halfway)
        killed.kill()
    assert only_change(find(*search, *TIME))["revision"] == culprit
    assert len(starts()) - alone <= alone + 5
