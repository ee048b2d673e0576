"""measure.py and watch_steps.py, as repro.sh starts them, on the few classes of torch that they use."""

import shutil
import subprocess
import sys

import pytest

from tests.repos import write_files
from trainbisect.config.installed import PROBE

TORCH = """\
from types import SimpleNamespace as Module
class Tensor(float):
    def backward(self): pass
    def numel(self): return 1
    def item(self): return float(self)
class Optimizer:
    def __init__(self): pass
    def step(self): pass
class GradScaler:
    def get_scale(self): return 8
    def scale(self, loss): return Tensor(loss * 8)
    def step(self, optimizer): pass  # as after an overflow
optim, amp, cuda = Module(Optimizer=Optimizer), Module(GradScaler=GradScaler), Module(is_initialized=bool)
"""
ENDLESS = """\
import itertools, torch
optimizer, scaler = torch.optim.Optimizer(), torch.amp.GradScaler()
for step in itertools.count(1):
    for _ in range(2):
        scaler.scale(step / 2).backward()
    scaler.step(optimizer) if step == 1 else optimizer.step()
"""


def measured(folder, *arguments):
    command = [sys.executable, PROBE / "repro/measure.py", *arguments]
    done = subprocess.run(command, cwd=folder, env={"PYTHONPATH": str(folder)}, capture_output=True, text=True)
    return done.stdout.removeprefix("run: ").strip() or done.stderr


@pytest.mark.parametrize(("metric", "value"), [("loss:mean", 2), ("loss@3", 3), ("loss_scale", 8)])
def test_a_training_is_watched_and_ended_after_its_steps(tmp_path, metric, value):
    write_files(tmp_path, {"torch.py": TORCH, "train.py": ENDLESS})
    shutil.copy(PROBE / "repro/watch_steps.py", tmp_path / "sitecustomize.py")
    assert (
        measured(tmp_path, "--metric", metric, "--steps", "3", "--", sys.executable, "train.py")
        == f"{metric} = {value}"
    )


@pytest.mark.parametrize(
    ("shell", "result"),
    [
        ("exec sleep 60", "failed: still running after 0.5 s"),
        ("echo 'ValueError: no' | cat", "failed: ValueError: no"),
        ("exit 3", "failed: exit status 3"),
    ],
)
def test_a_failure_is_the_result(tmp_path, shell, result):
    limit = ("--timeout", "0.5") if "sleep" in shell else ()
    options = ("--metric", "loss", "--pattern", "loss (?P<value>NUMBER)", *limit)
    assert measured(tmp_path, *options, "--", "/bin/sh", "-c", shell) == result
