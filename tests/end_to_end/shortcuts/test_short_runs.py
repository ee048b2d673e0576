"""The script keeps its own clock, so that no test depends on the machine's speed."""

import pytest

from tests.command_line import FEW_RUNS, find, only_change
from tests.end_to_end.loops.environments import USUAL, flags
from tests.repos import Repo

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("writable")]

SCRIPT = """
import random, time, torch, toy
now = 0.0
time.perf_counter = lambda: now
weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
with open("steps", "a", buffering=1) as log:
    random.seed(log.tell())
    speed = random.lognormvariate(0, 0.01)
    for step in range(1, 41):
        now += speed * toy.seconds(step)
        weight.sum().backward()
        optimizer.step()
        log.write(f"{step}\\n")
"""


@pytest.mark.parametrize(
    ("slower", "seconds", "lengths"),
    [("3", 3, {11, 40}), ("3 if step > 15 else 1", 85 / 35, {40})],
    ids=["all", "late"],
)
def test_warm_runs_end_early_only_where_the_first_steps_show_the_slowdown(
    tmp_path, monkeypatch, slower, seconds, lengths
):
    repo = Repo(tmp_path / "toy")
    start = repo.commit("Start", {"toy/__init__.py": "def seconds(step): return 1"})
    culprit = repo.commit("Slow down", {"toy/__init__.py": f"def seconds(step): return {slower}"})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT)
    options = ("--repo", repo, *flags(USUAL), *FEW_RUNS, "--metric", "step_seconds")
    change = only_change(find(f"{start}..main", *options, "--", "python", "train.py"))
    assert (change["revision"], change["after"]) == (culprit, pytest.approx(seconds, rel=0.05))
    steps = list(map(int, (tmp_path / "steps").read_text().split()))
    assert {step for step, following in zip(steps, [*steps[1:], 1], strict=True) if following == 1} == lengths


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "is_a_change"),
    [("4 * (1.09 if step <= 11 else 1 - 0.54 / 29)", False), ("4 * (1.09 if step > 11 else 1)", True)],
    ids=["only the first steps", "only the later steps"],
)
def test_a_second_commit_is_judged_by_whole_runs(tmp_path, monkeypatch, second, is_a_change):
    repo = Repo(tmp_path / "toy")
    start, first, later = (
        repo.commit("Edit", {"toy/__init__.py": f"def seconds(step): return {each}"}) for each in ("1", "4", second)
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT.replace("0.01", "0.002"))
    options = ("--repo", repo, *flags(USUAL), *FEW_RUNS, "--metric", "step_seconds")
    changes = find(f"{start}..main", *options, "--", "python", "train.py")["changes"]
    assert [each["revision"] for each in changes] == [first, later][: 1 + is_a_change]
