import json

import pytest

from tests.command_line import trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, flags
from tests.repos import Repo

MODEL = """\
import torch
from torch import nn

class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.dropout = nn.Linear(8, 8), nn.Dropout(0.1)

    def forward(self, hidden, mask):
        scores = self.query(hidden) @ hidden.transpose(1, 2) + (1 - mask[:, None]) * -1e4
        return self.dropout(scores.softmax(-1)) @ hidden

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.attention, self.head = nn.Embedding(9, 8), Attention(), nn.Linear(8, 2)

    def forward(self, ids, attention_mask):
        hidden = self.attention(self.embed(ids), attention_mask)
        return self.head(hidden).mean(1)

def batch():
    return torch.randint(9, (2, 4))

def step(model, mask):
    with torch.autocast("cpu", enabled=False):
        loss = nn.functional.cross_entropy(model(batch(), mask), torch.tensor([0, 1]))
    loss.backward()
"""
# It sets no seed, and would never end by itself.
SCRIPT = """\
import torch, toy
model = toy.Model()
while True:
    toy.step(model, torch.ones(2, 4))
"""


@pytest.fixture
def explain(tmp_path, monkeypatch):
    """Explains the commit that turns one edited MODEL into another. An edit maps old text to new."""
    repo = Repo(tmp_path / "toy", TORCH_ALONE_DAY)
    (desk := tmp_path / "desk").mkdir()
    monkeypatch.chdir(desk)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def run(good=None, bad=None, *options, script=SCRIPT, parsed=True, model=MODEL, profile=False):
        (desk / "train.py").write_text(script)
        for edits in (good, bad):
            code = model
            for old, new in (edits or {}).items():
                assert old in code
                code = code.replace(old, new)
            repo.commit("Change the model", {"toy/__init__.py": code})
        needs = (*flags(TORCH_ALONE), "--timeout", 300, *["--json"] * parsed)
        options = options if profile else (*options, "--no-profile")
        done = trainbisect("explain", "HEAD~1", "HEAD", "--repo", repo, *needs, *options, "--", "python", "train.py")
        if not parsed:
            return done
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
