"""Scripts that use accelerate, Lightning or no framework, with no edit."""

import math
from typing import NamedTuple

import pytest

from tests.end_to_end.loops.environments import LIGHTNING, NEWEST, USUAL, flags
from tests.end_to_end.loops.runs import listing
from tests.planted import plant, release_repo
from tests.repos import write_files

pytestmark = pytest.mark.torch
SLOW = pytest.mark.slow

LIGHTNING_SCRIPT = """
import os, torch, pytorch_lightning as lightning
from torch.utils.data import DataLoader

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.losses = torch.nn.Linear(4, 1), []

    def training_step(self, batch, index):
        loss = self.layer(batch).pow(2).mean()
        self.losses.append(loss.item() / 2)
        if len(self.losses) == 6:
            print("\\nthird =", sum(self.losses[-2:]))
        return loss

    def validation_step(self, batch, index):
        self.log("held_out", self.layer(batch).pow(2).mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

torch.manual_seed(0)
ranks = {"devices": 2, "strategy": "ddp"} if "TWO_RANKS" in os.environ else {}
trainer = lightning.Trainer(max_epochs=-1, accelerator="cpu", accumulate_grad_batches=2, **ranks)
trainer.fit(Model(), DataLoader(torch.randn(48, 4), 4), DataLoader(torch.randn(64, 4), 32))
"""
STOPPED = ("--stop-after-steps", 10, "--metric", "loss@3")


@pytest.fixture
def script(project, shared_file):
    def locate(name):
        own = write_files(project, {"lit.py": LIGHTNING_SCRIPT}) / name
        return own if own.exists() else shared_file(f"probes/{name}")

    return locate


def batch_size(metrics):
    return round(metrics["samples_per_second"] * metrics["step_seconds"], 6)


@pytest.mark.parametrize(
    ("name", "requirements", "more", "samples", "tokens", "classes"),
    [
        ("accelerate_loop.py", USUAL, ["--output_dir"], 16, 16, 100),
        pytest.param("layoutlmv3_loop.py", USUAL, [], 1, 32, 2, marks=SLOW),
        pytest.param("accelerate_loop.py", NEWEST, ["--output_dir"], 16, 16, 100, marks=SLOW),
        pytest.param("layoutlmv3_loop.py", NEWEST, [], 1, 32, 2, marks=SLOW),
    ],
)
def test_a_loop_gives_its_speed_and_a_steps_loss_and_stops_early(
    script, tmp_path, name, requirements, more, samples, tokens, classes
):
    metrics, notes = listing(tmp_path, requirements, *STOPPED, "--", "python", script(name), *more)
    assert (batch_size(metrics), "ended after step 10," in notes) == (samples, True)
    assert metrics["tokens_per_second"] == pytest.approx(tokens * metrics["samples_per_second"])
    assert metrics["loss@3"] == pytest.approx(math.log(classes), rel=0.2)  # it has hardly begun to learn
    assert not {"loss", "step_ms"} & metrics.keys()  # which they print at their end


@pytest.mark.parametrize("requirements", [LIGHTNING, pytest.param(NEWEST, marks=SLOW)], ids=["usual", "newest"])
def test_lightning_gives_the_same_and_leaves_no_checkpoint(script, project, tmp_path, requirements):
    metrics, notes = listing(tmp_path, requirements, *STOPPED, "--", "python", script("lit.py"))
    assert (batch_size(metrics), metrics["loss@3"], "ended after step 10," in notes) == (8, metrics["third"], True)
    assert not list(project.rglob("*.ckpt"))


@SLOW
def test_lightnings_own_ranks_are_counted_and_stopped(script, tmp_path, monkeypatch):
    monkeypatch.setenv("TWO_RANKS", "1")
    metrics, notes = listing(tmp_path, LIGHTNING, *STOPPED, "--", "python", script("lit.py"))
    assert (batch_size(metrics), "ended after step 10," in notes) == (16, True)


class Plant(NamedTuple):
    project: str
    release: str
    file: str
    line: str  # of a function that runs in every step


PLANTS = {
    "accelerate_loop.py": Plant(
        "accelerate", "1.2.1", "accelerate/accelerator.py", '        learning_rate = kwargs.get("learning_rate")\n'
    ),
    "layoutlmv3_loop.py": Plant(
        "transformers",
        "4.46.3",
        "transformers/models/layoutlmv3/modeling_layoutlmv3.py",
        "        rel_pos_mat = position_ids.unsqueeze(-2) - position_ids.unsqueeze(-1)\n",
    ),
    "lit.py": Plant(
        "pytorch-lightning",
        "2.4.0",
        "pytorch_lightning/loops/optimization/automatic.py",
        "        step_output = self._step_fn()\n",
    ),
}


@SLOW
@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_slowdown_is_found(find, script, tmp_path, name):
    where = PLANTS[name]
    repo = release_repo(tmp_path / "repo", where.release, where.project)
    good = repo.head
    repo.filler(2)
    slower = f"        __import__('time').sleep(0.1)\n{where.line}"
    culprit = plant(repo, "Wait in every step", f"src/{where.file}", where.line, slower)
    repo.filler(2)
    options = ("--repo", repo, *flags(["torch==2.5.1"]), "--metric", "samples_per_second", "--stop-after-steps", 10)
    assert find(f"{good}..main", *options, "--", "python", script(name)).culprits == [culprit]
