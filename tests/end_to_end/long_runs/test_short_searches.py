"""The scripts keep their own clocks, by which a step takes a second, so that no test depends on the machine's speed."""

import json
import re

import pytest

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, USUAL, flags
from tests.repos import Repo

pytestmark = pytest.mark.torch

KEEP = ("--allow-write", "kept")
CLOCK = """
import random, time, torch, toy
now, log = 0.0, open("kept/steps", "a", buffering=1)
random.seed(log.tell())
speed = random.lognormvariate(0, 0.005)
def loss_of(step, weight):
    global now
    time.monotonic = time.perf_counter = lambda: now
    now += speed * toy.seconds(step)
    log.write(f"{step}\\n")
    return weight.sum() * 3 * toy.factor(step)
"""
LOOP = f"""{CLOCK}
weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=1e-4)
for step in range(1, 151):
    loss_of(step, weight).backward()
    optimizer.step()
    optimizer.zero_grad()
print("eval_loss =", weight.item())
"""
TRAINER = f"""{CLOCK}
from transformers import Trainer, TrainingArguments
class Model(torch.nn.Linear):
    def forward(self, x, labels):
        return {{"loss": loss_of(trainer.state.global_step + 1, self.weight) if self.training else self.weight.sum()}}
torch.manual_seed(0)
rows = [{{"x": torch.ones(1), "labels": torch.ones(1)}}] * 8
arguments = TrainingArguments("out", max_steps=150, max_grad_norm=9, optim="sgd", use_cpu=True, report_to=[])
trainer = Trainer(Model(1, 1), arguments, train_dataset=rows, eval_dataset=rows)
trainer.train()
print(trainer.evaluate())
"""


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").mkdir()

    def make(script, seconds="1", factor="1"):
        repo = Repo(tmp_path / "toy", TORCH_ALONE_DAY) if script is LOOP else Repo(tmp_path / "toy")
        code = "def seconds(step): return {}\ndef factor(step): return {}\n".format
        repo.commit("Start", {"toy/__init__.py": code(1, 1)})
        repo.commit("Change", {"toy/__init__.py": code(seconds, factor)})
        (tmp_path / "train.py").write_text(script)
        return repo.head, ("--repo", repo, *flags(TORCH_ALONE if script is LOOP else USUAL), *FEW_RUNS, *KEEP)

    return make


def whole_runs(tmp_path):
    return (tmp_path / "kept/steps").read_text().split().count("150")


def test_a_slower_step_is_found_with_no_flag_and_what_would_follow_is_skipped(history, tmp_path):
    culprit, options = history(LOOP, seconds="3")
    answer = find(
        "main~1..main", *options, "--html", "found.html", "--", "sh", "-c", "python train.py; touch kept/evaluated"
    )
    assert (only_change(answer)["revision"], answer["steps"], whole_runs(tmp_path)) == (culprit, 12, 0)
    assert only_change(answer)["after"] == pytest.approx(3, rel=0.05)
    assert not (tmp_path / "kept/evaluated").exists()
    assert "after 12 steps; later ones were not examined" in (tmp_path / "found.html").read_text()


def test_a_quicker_step_is_named_on_short_runs_once_each_end_has_run_whole(history, tmp_path):
    culprit, options = history(LOOP, seconds="0.25")
    # With no metric named, the real time of those two runs would count too.
    answer = find("main~1..main", *options, "--metric", "step_seconds", "--", "python", "train.py")
    assert (only_change(answer)["revision"], only_change(answer)["kind"]) == (culprit, "improvement")
    assert (answer["steps"], whole_runs(tmp_path)) == (12, 2)


def test_runs_are_whole_where_they_may_really_replace_a_file_of_the_user_s(history, tmp_path):
    options = (*history(LOOP, seconds="3")[1], "--max-measurements", 2)
    (tmp_path / "kept/model").write_text("mine")
    done = trainbisect("find", "main~1..main", *options, "--", "python", "train.py")
    assert ("runs are whole, since" in done.stderr, whole_runs(tmp_path)) == (True, 2)


def test_going_back_from_a_crash_runs_far_enough_to_see_it(history):
    culprit, options = history(LOOP, factor="1 / (step != 9)")
    options[1].filler(1)
    answer = find("..main", *options[: -len(KEEP)], "--", "python", "train.py")
    assert (only_change(answer)["revision"], answer["steps"]) == (culprit, 12)


def test_a_slowdown_that_begins_after_most_of_a_run_is_found_with_whole_runs(history):
    culprit, options = history(LOOP, seconds="9 if step > 135 else 1")
    answer = find("main~1..main", *options, "--metric", "step_seconds", "--", "python", "train.py")
    assert (only_change(answer)["revision"], answer["steps"]) == (culprit, None)


def test_a_trainer_s_eval_loss_is_named_after_four_whole_runs(history, tmp_path):
    culprit, options = history(TRAINER, factor="2 if step > 2 else 1")
    answer = find("main~1..main", *options, "--metric", "eval_loss", "--", "python", "train.py")
    change = only_change(answer)
    assert (change["revision"], change["metric"], answer["steps"]) == (culprit, "eval_loss", None)
    assert whole_runs(tmp_path) == 4


def test_a_short_run_goes_on_to_the_evaluation_only_if_its_speed_is_asked_for(history, tmp_path):
    options = (*history(TRAINER)[1], "--max-measurements", 5, "--metric", "eval_runtime")
    shown = trainbisect("find", "main~1..main", *options, "--", "python", "train.py").stderr
    assert len(re.findall(r"eval_runtime = [\d.]+  \([\d.]+ s, 12 steps\)", shown)) >= 2


@pytest.mark.parametrize(
    ("factor", "status", "steps"), [("float('nan') if step == 9 else 1", 1, 12), ("1 + (step > 140)", 0, None)]
)
def test_a_gate_ends_early_only_for_a_nan_or_a_crash(history, factor, status, steps):
    options = (*history(LOOP, factor=factor)[1], "--metric", "eval_loss")
    done = trainbisect("compare", "--json", "main~1", "main", *options, "--", "python", "train.py")
    assert (done.returncode, json.loads(done.stdout)["steps"]) == (status, steps), done.stderr
