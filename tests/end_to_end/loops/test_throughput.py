"""A search by the real speed of a real training, which only the probe measures."""

import pytest
import tomli

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, flags
from tests.repos import Repo, write_files

pytestmark = pytest.mark.torch

TRAINING = """\
import time, torch

def collate(rows):
    return torch.stack(rows)

def train():
    model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 16))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.utils.data.DataLoader(torch.randn(80, 16), 4, collate_fn=collate):
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
        optimizer.zero_grad()
"""
# A step takes under a millisecond, so no load on the machine hides this wait or looks like it.
WAITING = TRAINING.replace("    return torch.stack", "    time.sleep(0.03)\n    return torch.stack")


def test_the_commit_that_slowed_a_training_is_found_by_its_throughput(project, tmp_path):
    repo = Repo(tmp_path / "toy", TORCH_ALONE_DAY)
    start = repo.commit("Start", {"toy/__init__.py": TRAINING})
    repo.filler(2)
    culprit = repo.commit("Wait for each batch", {"toy/__init__.py": WAITING})
    repo.filler(1)
    write_files(project, {"train.py": "import toy\ntoy.train()\n"})
    options = ("--repo", repo, *flags(TORCH_ALONE), *FEW_RUNS, "--metric", "samples_per_second")
    change = only_change(find(f"{start}..main", *options, "--", "python", "train.py"))
    assert (change["revision"], change["kind"]) == (culprit, "regression")
    assert change["after"] < change["before"] / 2


def test_init_gates_on_the_loop_s_speed_and_loss_and_not_on_what_is_printed_last(tmp_path):
    repo = Repo(tmp_path / "toy", TORCH_ALONE_DAY)
    repo.commit("Start", {"train.py": f"{TRAINING}\ntrain()\nprint('loss 2.5, time 31.2ms, mfu 0.00%')"})
    done = trainbisect("init", *flags(TORCH_ALONE), "--", "python", "train.py", cwd=repo.path)
    assert done.returncode == 0, done.stderr
    declared = tomli.loads((repo.path / "trainbisect.toml").read_text())["benchmarks"]["train"]
    assert declared["metrics"].keys() == {"samples_per_second", "loss:mean"}
