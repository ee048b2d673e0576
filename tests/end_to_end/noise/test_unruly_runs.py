"""Machines and scripts that no model of noise describes. A run's number seeds its luck, so each test repeats."""

import json

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.toys import LOSS

pytestmark = pytest.mark.usefixtures("writable")

SCRIPT = """
import os, random, toy
log = os.open("runs.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
os.write(log, b".")
run = os.fstat(log).st_size
luck = random.Random(run)
"""


def script(desk, text):
    (desk / "bench.py").write_text(SCRIPT + text + "\n")


def gate(toy, *workload):
    done = trainbisect("compare", toy.start, "main", "--repo", toy.path, "--json", *workload)
    return done.returncode, json.loads(done.stdout)["metrics"][0]


def test_a_crash_that_hits_half_of_the_runs_is_found_and_fails_a_gate(toy, desk):
    script(desk, "assert toy.VALUE == 1 or luck.random() < 0.5, 'race'\nprint('loss = 1.5')")
    culprit = toy.step(before=2, after=1)
    change = only_change(find(*toy.range, "--hunks", *LOSS))
    assert (change["revision"], change["kind"], change["after"], change["hunks"]) == (
        culprit,
        "regression",
        "failed",
        [],
    )
    before, after = change["failures"]["before"], change["failures"]["after"]
    assert before["failed"] == 0 < after["failed"] < after["runs"]
    assert change["notes"][0].startswith("Only some runs fail: 0 of ")
    (desk / "runs.log").unlink()  # so that the head's first run fails: a crash that no run shows cannot be found
    script(desk, "assert toy.VALUE == 1 or (run > 2 and luck.random() < 0.5), 'race'\nprint('loss = 1.5')")
    status, loss = gate(toy, *LOSS)
    assert (status, loss["outcome"]) == (1, "broken")


def test_a_small_rise_is_found_in_a_loss_that_jitters_as_on_a_gpu(toy, desk):
    script(desk, "print('loss =', toy.VALUE * luck.gauss(1, 3e-5))")
    culprit = toy.step(1.005, before=2, after=1)
    answer = find(*toy.range, *LOSS)
    assert only_change(answer)["revision"] == culprit
    assert answer["metrics"][0]["noise"] < 1e-4


def test_a_machine_in_step_with_a_fixed_order_gets_nobody_blamed(toy, desk):
    script(desk, "print('samples_per_second =', (85 if run % 4 in (2, 3) else 100) * luck.gauss(1, 0.02))")
    toy.filler(3)
    speed = ("--metric", "samples_per_second", "--min-effect", "15%", "--", "python", "bench.py")
    assert find(*toy.range, *speed, status=1)["changes"] == []
    assert gate(toy, *speed)[0] == 0


@pytest.mark.parametrize("changes", [False, True])
def test_an_edit_that_the_probe_cannot_see_misleads_no_later_search(toy, desk, changes):
    script(desk, "print('loss =', toy.VALUE * float(os.popen('cat ../scale').read()))")
    (desk.parent / "scale").write_text("1.25")
    toy.filler(2)
    assert find(*toy.range, *LOSS, status=1)["changes"] == []
    (desk.parent / "scale").write_text("3.25")
    culprit = toy.step(before=3, after=2) if changes else toy.filler(5)
    answer = find(*toy.range, *LOSS, status=0 if changes else 1)
    assert [change["revision"] for change in answer["changes"]] == [culprit] * changes


@pytest.mark.slow
def test_a_stale_run_in_the_journal_hides_no_revert(toy, desk):
    script(desk, "print('loss =', toy.VALUE * float(os.popen('cat ../scale').read()))")
    toy.filler(2)
    first = toy.value(2.0)
    toy.filler(4)
    revert = toy.value(1.0)
    toy.filler(1)
    (desk.parent / "scale").write_text("2.0")
    find(f"{revert}..main", "--repo", toy.path, *LOSS, status=1)
    second = toy.value(2.0)
    toy.filler(1)
    (desk.parent / "scale").write_text("1.0")
    change = only_change(find(*toy.range, *LOSS))
    assert (change["revision"], change["reverted"]) == (second, [first])
