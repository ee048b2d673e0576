import json

import pytest

from tests.command_line import trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, flags
from tests.repos import Repo

FEWEST_RUNS = ("--confidence", "0.6")
# A step waits for most of its time, so a busy machine changes little. Each planted change doubles the time or more.
TRAINING = """\
import os, socket, time, torch

def collate(rows):
    {collate}
    return torch.stack(rows)

{start}
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(torch.ones(2 * {steps}, 4), 2, collate_fn=collate, num_workers={workers})
for step, batch in enumerate(loader, 1):
    model(batch).pow(2).mean().backward()
    optimizer.step()
    time.sleep(0.004 * float(os.environ.get("HOST_PACE", 1)))
    {step}
"""


def training(collate="", start="", step="", steps=24, workers=0):
    return {"train.py": TRAINING.format(collate=collate, start=start, step=step, steps=steps, workers=workers)}


@pytest.fixture
def repo(tmp_path, no_writes):
    return Repo(tmp_path / "project", TORCH_ALONE_DAY)


@pytest.fixture
def gate(repo):
    def run(base, head, *options, command=("python", "train.py")):
        repo.commit("Base", base)
        repo.commit("Head", head)
        options = (
            "--repo",
            repo,
            "--json",
            "--metric",
            "samples_per_second",
            *FEWEST_RUNS,
            *flags(TORCH_ALONE),
            *options,
        )
        done = trainbisect("compare", "HEAD~1", "HEAD", *options, "--", *command, cwd=repo.path)
        assert done.returncode != 2, done.stderr
        return json.loads(done.stdout)

    return run
