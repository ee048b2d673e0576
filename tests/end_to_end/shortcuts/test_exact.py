from itertools import product

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.toys import LOSS

pytestmark = pytest.mark.usefixtures("writable")

SCRIPT = """
import os, heavy, toy
warm = heavy.how() != 'cold'
open('runs', 'a').write(f"{heavy.how()} {toy.value()} {hash('seed')}\\n")
print('loss =', %s)
"""
READS_A_FILE = "import os\ndef value():\n    return float(os.popen(f'cat {__path__[0]}/value.txt').read())\n"


@pytest.fixture(autouse=True)
def script(desk):
    (desk / "bench.py").write_text(SCRIPT % "toy.value()")


def runs(desk):
    """For each: how it started, its value, and a hash of a string."""
    return [line.split() for line in (desk / "runs").read_text().splitlines()]


def test_forks_steer_and_each_run_of_the_proof_has_an_interpreter_of_its_own(toy, desk, heavy, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    toy.filler(150)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(100)
    done = trainbisect("find", *toy.range, *heavy, "--no-explain", *LOSS)
    assert f"culprit      {culprit[:9]}" in done.stdout
    assert "1 of 251 commits edit code that runs" in done.stderr
    hashes = {how: [seed for its, _, seed in runs(desk) if its == how] for how in ("cold", "forked", "preloaded")}
    assert (len(hashes["cold"]), len(set(hashes["forked"]))) == (4, 1)
    assert len({*hashes["preloaded"], *hashes["forked"]}) - 1 == len(hashes["preloaded"]) >= 3


def test_an_interpreter_that_started_at_another_revision_runs_the_right_one(toy, desk, heavy):
    (desk / "bench.py").write_text("import peeking\n" + SCRIPT % "toy.value()")
    toy.filler(6)
    toy.code("def value():\n    return 2.5")
    toy.filler(6)
    done = trainbisect("find", *toy.range, *heavy[:4], "--no-explain", *LOSS)
    assert "going on cold" not in done.stderr
    assert {value for how, value, _ in runs(desk) if how == "preloaded"} == {"1.0", "2.5"}


def test_with_several_workers_warm_runs_steer_too(toy, desk, heavy):
    toy.filler(30)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(25)
    assert only_change(find(*toy.range, *heavy, "--jobs", 2, *LOSS))["revision"] == culprit
    assert {(how, value) for how, value, _ in runs(desk)} >= set(product(["forked", "preloaded"], ["1.0", "2.5"]))
    assert find(*toy.range, *heavy, "--jobs", 2, *LOSS)["measurements"] < 12  # only the proof is made again


def test_a_culprit_outside_the_traced_code_is_still_found(toy, heavy):
    toy.start = toy.commit("Read it", {"toy/__init__.py": READS_A_FILE, "toy/value.txt": "1.0"})
    toy.filler(40)
    culprit = toy.commit("Edit the data", {"toy/value.txt": "2.5"})
    toy.filler(40)
    toy.code(READS_A_FILE.replace("return", "pass\n    return"), "A decoy")
    assert only_change(find(*toy.range, *heavy, *LOSS))["revision"] == culprit


@pytest.mark.parametrize("warm_value", ["7.0", "1 / 0"])
def test_warm_runs_that_lie_cannot_change_the_verdict(toy, desk, heavy, warm_value):
    toy.filler(4)
    culprit = toy.code("def value():\n    return 2.5")
    toy.filler(4)
    (desk / "bench.py").write_text(SCRIPT % f"{warm_value} if warm else toy.value()")
    change = only_change(find(*toy.range, *heavy, *LOSS))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 1.0, 2.5)
    assert any("forked" in run for run in runs(desk))


def test_cold_takes_no_shortcut(toy, desk, heavy):
    toy.filler(9)
    toy.code("def value():\n    return 2.5")
    answer = find(*toy.range, *heavy, "--cold", *LOSS)
    assert [how for how, *_ in runs(desk)] == ["cold"] * answer["measurements"]
