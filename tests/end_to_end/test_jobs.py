"""--jobs, through the real command line."""

import json
import os
import signal
import subprocess
from itertools import combinations
from pathlib import Path

import pytest

from tests.command_line import (
    FEW_RUNS,
    PROGRAM,
    assert_refused,
    find,
    is_running,
    only_change,
    trainbisect,
    wait_until,
)
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SCRIPT
from trainbisect.runner.devices import visible_cores

CORES = len(visible_cores())
RATE = ("--metric", "samples_per_second", "--", "python", "bench.py")
# Notes when and where it ran, in the folder `runs`.
WITNESS = """
import json, os, sys, time, toy
start = time.time()
time.sleep(0.1)
print('loss =', toy.VALUE)
print('samples_per_second =', 1000.123456 / toy.VALUE)
run = dict(start=start, end=time.time(), cores=sorted(os.sched_getaffinity(0)), tree=os.environ['TRAINBISECT_SOURCE'],
           gpu=os.environ.get('CUDA_VISIBLE_DEVICES'), threads=os.environ.get('OMP_NUM_THREADS'), words=sys.argv[1:])
json.dump(run, open(f'runs/{os.getpid()}', 'w'))
"""
# The first two runs wait for each other, so that they overlap however busy the machine is.
OVERLAPS = WITNESS.replace(
    "time.sleep(0.1)",
    """
os.makedirs(f'started/{os.getpid()}')
while len(os.listdir('started')) < 2 and time.time() < start + 30: time.sleep(0.01)
time.sleep(0.1)""",
)
# Of the first four runs, the last that is asked for ends first.
LAST_ASKED_ENDS_FIRST = """
is_repeat = toy.VALUE == 1 and not os.environ['TRAINBISECT_SOURCE'].endswith('-0/tree')
if len(os.listdir('started')) <= 4 and not is_repeat: time.sleep(0.3)
"""

pytestmark = [
    pytest.mark.skipif(CORES < 2 or not hasattr(os, "sched_getaffinity"), reason="needs two cores, on Linux"),
    pytest.mark.usefixtures("writable"),
]


@pytest.fixture
def runs(desk, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (desk / "bench.py").write_text(WITNESS)
    (desk / "runs").mkdir()
    return lambda: [json.loads(path.read_text()) for path in (desk / "runs").iterdir()]


def overlapping(runs):
    return [(a, b) for a, b in combinations(runs, 2) if a["start"] < b["end"] and b["start"] < a["end"]]


def test_four_workers_name_the_culprit_each_from_its_own_tree_and_resume(toy, desk, runs):
    (desk / "bench.py").write_text(OVERLAPS + LAST_ASKED_ENDS_FIRST)
    culprit = toy.step(before=70, after=50)
    answer = find(*toy.range, "--jobs", 4, *LOSS)
    assert only_change(answer)["revision"] == culprit
    assert any(note.startswith("Ran on ") for note in answer["notes"])
    assert overlapping(runs())
    assert all(a["tree"] != b["tree"] for a, b in overlapping(runs()))
    again = find(*toy.range, "--jobs", 4, *LOSS)
    assert only_change(again)["revision"] == culprit
    assert 7 <= again["measurements"] < 12  # only the confirmation is made again


def test_the_good_end_decides_what_a_name_means_even_if_it_ends_last(toy, desk):
    culprit = toy.step(before=1, after=0)
    good, bad = "time.sleep(0.3); print('train loss = 1')", "print('train loss = 2.5'); print('val loss = 7')"
    (desk / "bench.py").write_text(f"import time, toy\nif toy.VALUE == 1: {good}\nelse: {bad}")
    change = only_change(find(*toy.range, "--jobs", 2, *FEW_RUNS, *LOSS))
    assert (change["revision"], change["after"]) == (culprit, 2.5)


def test_the_end_that_is_over_first_does_not_choose_the_environment_of_the_middle(toy, desk):
    def require(pin):
        return toy.commit("Pin", {"pyproject.toml": f"[project]\nname='toy'\nversion='1'\ndependencies=['dep{pin}']"})

    toy.start = require("<2")
    require("")
    culprit = toy.step(before=5, after=5)
    require(">=2")
    (desk / "bench.py").write_text(SCRIPT + "import dep, time\ntime.sleep(dep.PAUSE)")
    releases = (wheel("dep", version, {"dep.py": f"PAUSE = {pause}"}) for version, pause in (("1", 0.3), ("2", 0)))
    with serve_index(*releases) as index:
        search = (*toy.range, "--index-url", index.url, "--jobs", 2, *FEW_RUNS, *LOSS)
        first, again = find(*search), find(*search)
    assert only_change(first)["revision"] == only_change(again)["revision"] == culprit
    assert again["measurements"] + again["reused"] == first["measurements"]
    assert again["measurements"] <= 5  # the proof


def test_timed_runs_never_share_a_core_even_with_more_jobs_than_cores(toy, desk, runs):
    (desk / "bench.py").write_text(OVERLAPS)
    culprit = toy.step()
    two = set(visible_cores()[:2])
    command = [*PROGRAM, "find", "--json", *map(str, toy.range), "--jobs", "3", *RATE]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, two))
    assert only_change(json.loads(done.stdout))["revision"] == culprit
    assert "timed runs never share" in done.stderr
    assert overlapping(runs())
    assert all(not set(a["cores"]) & set(b["cores"]) for a, b in overlapping(runs()))
    assert {run["threads"] for run in runs()} == {"1"}


def test_each_worker_gets_one_of_the_visible_gpus(toy, desk, runs, tmp_path, monkeypatch):
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho Test GPU\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    toy.step(before=2, after=2)
    (desk / "bench.py").write_text(OVERLAPS)
    find(*toy.range, "--jobs", 2, *LOSS)
    assert overlapping(runs())
    assert {run["gpu"] for run in runs()} == {"3", "5"}
    assert all(a["gpu"] != b["gpu"] for a, b in overlapping(runs()))


def test_compare_runs_both_sides_on_each_worker_and_no_two_runs_share_a_seed(toy, runs):
    toy.value(2.0)
    done = trainbisect("compare", toy.start, "main", "--repo", toy, "--jobs", 2, *RATE, "{seed}")
    assert done.returncode == 1, done.stderr
    assert len({run["words"][0] for run in runs()}) == len(runs())
    assert len({tuple(run["cores"]) for run in runs()}) == 2


def test_a_run_that_is_killed_beside_others_is_made_again_alone(toy, desk):
    culprit = toy.step(before=4, after=4)
    kill_once = "import os\ntry: os.mkdir('once')\nexcept OSError: pass\nelse: os.kill(os.getpid(), 9)\n"
    (desk / "bench.py").write_text(kill_once + (desk / "bench.py").read_text())
    command = [*PROGRAM, "find", "--json", *map(str, toy.range), "--jobs", "2", *LOSS]
    one = set(visible_cores()[:1])
    done, again = (
        subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, one))
        for _ in range(2)
    )
    assert only_change(json.loads(done.stdout))["revision"] == culprit
    assert (desk / "once").exists()
    assert "failed" not in done.stderr
    assert all("(journal)" in line for line in again.stderr.splitlines() if line.startswith(("   1  ", "   2  ")))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_tool_ends_every_run_and_records_none(toy, desk, number):
    toy.step()
    (desk / "pids").mkdir()
    (desk / "bench.py").write_text("import os, time\ntime.sleep(0.3)\nos.mkdir(f'pids/{os.getpid()}')\ntime.sleep(120)")
    with subprocess.Popen([*PROGRAM, "find", *map(str, toy.range), "--jobs", "2", *LOSS]) as tool:
        wait_until(lambda: len(os.listdir(desk / "pids")) == 2)
        tool.send_signal(number)
        assert tool.wait(30) == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not any(is_running(int(pid)) for pid in os.listdir(desk / "pids")), 30)
    (journal,) = Path(os.environ["TRAINBISECT_JOURNAL"]).glob("*.jsonl")
    assert '"measurement"' not in journal.read_text()


def test_too_many_jobs_are_refused(toy):
    toy.step()
    assert_refused(trainbisect("find", *toy.range, "--jobs", 100000, *LOSS), "limit of 256")


def test_spare_workers_do_not_go_past_the_limit_on_measurements(toy):
    toy.step()
    flags = ("--jobs", 4, "--max-measurements", 2, *LOSS)
    assert find(*toy.range, *flags, status=3)["measurements"] == 2
