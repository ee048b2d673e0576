import json

import pytest

from tests.command_line import trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, flags
from tests.repos import Repo

META = ("--device", "meta")
BATCH, WIDTH = 8, 2**15  # its one weight would take 4 GiB
LOOP = """\
import torch

model = torch.nn.Linear({width}, {width}, bias=False).to("{device}")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = torch.cuda.amp.GradScaler(enabled={dtype} is torch.float16)

def check(loss):
    {check}

for step in range({steps}):
    with torch.autocast("cuda", {dtype}, enabled={autocast}):
        loss = model(torch.ones({batch}, {width}, device="{device}")).pow(2).mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    check(loss)
"""


def loop(check="pass", dtype="torch.bfloat16", autocast=True, device="cuda", width=WIDTH, steps=10**6):
    return {"train.py": LOOP.format(**locals(), batch=BATCH)}


class Project(Repo):
    def run(self, *arguments, needs=TORCH_ALONE, command=("python", "train.py")):
        return trainbisect(*arguments, "--repo", ".", *flags(needs), "--", *command, cwd=self.path)

    def report(self, *arguments, status=0, **how):
        done = self.run(*arguments, "--json", **how)
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout)

    def values(self, *arguments, **how):
        return {each["metric"]: each["value"] for each in self.report("metrics", *arguments, **how)["metrics"]}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", TORCH_ALONE_DAY)
