import pytest

from tests.command_line import find, only_change, trainbisect
from tests.toys import LOSS

pytestmark = pytest.mark.usefixtures("writable")

SCRIPT = """
import os, heavy, toy
warm = heavy.IMPORTED_IN != os.getpid()
open('runs', 'a').write(f"{'warm' if warm else 'cold'} {toy.value()}\\n")
print('loss =', %s)
"""
READS_A_FILE = "import os\ndef value():\n    return float(os.popen(f'cat {__path__[0]}/value.txt').read())\n"


@pytest.fixture(autouse=True)
def script(desk):
    (desk / "bench.py").write_text(SCRIPT % "toy.value()")


def runs(desk):
    return (desk / "runs").read_text().splitlines()


def test_warm_runs_steer_and_cold_runs_of_both_sides_decide(toy, desk, heavy):
    toy.filler(150)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(100)
    done = trainbisect("find", *toy.range, *heavy, *LOSS)
    assert f"culprit      {culprit[:9]}" in done.stdout
    assert "1 of 251 commits edit code that runs" in done.stderr
    assert sorted(run for run in runs(desk) if "cold" in run) == ["cold 1.0"] * 2 + ["cold 2.5"] * 2


def test_with_several_workers_warm_runs_steer_too(toy, desk, heavy):
    toy.filler(30)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(25)
    assert only_change(find(*toy.range, *heavy, "--jobs", 2, *LOSS))["revision"] == culprit
    assert {"warm 1.0", "warm 2.5"} <= set(runs(desk))
    assert min(runs(desk).count(f"cold {value}") for value in (1.0, 2.5)) >= 2  # an end, and one side of the step
    assert find(*toy.range, *heavy, "--jobs", 2, *LOSS)["measurements"] < 12  # only the drawn runs are made again


def test_a_culprit_outside_the_traced_code_is_still_found(toy, heavy):
    toy.start = toy.commit("Read it", {"toy/__init__.py": READS_A_FILE, "toy/value.txt": "1.0"})
    toy.filler(40)
    culprit = toy.commit("Edit the data", {"toy/value.txt": "2.5"})
    toy.filler(40)
    toy.code(READS_A_FILE.replace("return", "pass\n    return"), "A decoy")
    assert only_change(find(*toy.range, *heavy, *LOSS))["revision"] == culprit


@pytest.mark.parametrize("warm_value", ["1.0", "2.5", "7.0", "1 / 0"])
def test_warm_runs_that_lie_cannot_change_the_verdict(toy, desk, heavy, warm_value):
    toy.filler(4)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(4)
    (desk / "bench.py").write_text(SCRIPT % f"{warm_value} if warm else toy.value()")
    change = only_change(find(*toy.range, *heavy, *LOSS))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 1.0, 2.5)
    assert any("warm" in run for run in runs(desk))


def test_cold_takes_no_shortcut(toy, desk, heavy):
    toy.filler(9)
    toy.code("def value():\n    return 2.5")
    answer = find(*toy.range, *heavy, "--cold", *LOSS)
    assert [run.split()[0] for run in runs(desk)] == ["cold"] * answer["measurements"]


@pytest.mark.parametrize("limit", [3, 5])
def test_warm_runs_and_their_checks_keep_to_the_limit_on_measurements(toy, desk, heavy, limit):
    for value in range(2, 14):
        toy.code(f"def value():\n    return {value}.0")
    answer = find(*toy.range, *heavy, "--max-measurements", limit, *LOSS, status=3)
    assert answer["measurements"] == len(runs(desk)) == limit
    assert any("warm" in run for run in runs(desk))
