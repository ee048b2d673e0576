"""`--device meta`, through the command line."""

import json
import os

import pytest

from tests.command_line import FEW_RUNS, assert_refused, only_change, trainbisect
from tests.end_to_end.counts.conftest import BATCH, META, WIDTH, loop
from tests.end_to_end.loops.environments import NEWEST, TORCH_ALONE, USUAL

pytestmark = pytest.mark.torch

WEIGHTS = WIDTH**2
TRAINER = """\
import tempfile, torch, transformers as t

t.LlamaConfig(use_cache=False).save_pretrained("7b")
model = t.AutoModelForCausalLM.from_pretrained("7b", torch_dtype=torch.bfloat16)
ids = torch.randint(3, 1000, (64, 1024))
rows = [{{"input_ids": row, "labels": row, "attention_mask": (torch.arange(1024) < {length}).long()}} for row in ids]
arguments = t.TrainingArguments(
    "out", bf16=True, per_device_train_batch_size=2, optim="adamw_torch_fused", logging_steps=1, save_steps=1
)
t.Trainer(model, arguments, train_dataset=rows).train()
"""
SHARDED = """\
import os, torch, torch.distributed as ranks
from torch.distributed._composable.fsdp import fully_shard

ranks.init_process_group("nccl", **({{}} if "RANK" in os.environ else {{"rank": 0, "world_size": 8}}))
torch.cuda.set_device(0)
with torch.device("cuda"):
    model = torch.nn.Sequential(*(torch.nn.Linear(8192, 8192, bias=False) for _ in range(4)))
for part in (*model, model):
    fully_shard(part, reshard_after_forward={again})
optimizer = torch.optim.AdamW(model.parameters())
while True:
    model(torch.ones(2, 8192, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
"""
EXPERTS = """\
import torch

class Experts(torch.nn.ModuleList):
    def forward(self, tokens):
        chosen = self[0](tokens)[:, :4].topk(2).indices
        return sum(expert(tokens[(chosen == n).any(-1)]).sum() for n, expert in enumerate(self[1:]))

    def __getitem__(self, at):
        return list(self)[at]

model = Experts(torch.nn.Linear(64, 64, bias=False) for _ in range(5)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
with torch.device(0):
    assert torch.tensor([1]).is_cuda and torch.zeros(1, device=0).to(0).is_cuda
best = float("inf")
while True:
    loss = model(torch.ones(16, 64).cuda())
    if not torch.isfinite(loss):
        raise ValueError
    loss.backward()
    optimizer.step()
    if loss.item() < best or loss.item() == 0:
        best = loss.item()
        torch.save(model.state_dict(), "kept/weights.pt")
    print(f"loss = {float(loss):.3f}, {(loss > 0).sum().item():d}", loss)
    torch.distributions.Normal(loss, loss.exp())
"""


@pytest.mark.parametrize("half", ["fp16", pytest.param("bf16", marks=pytest.mark.slow)])
def test_lost_autocast_is_found_with_its_line(project, half):
    dtype = {"fp16": "torch.float16", "bf16": "torch.bfloat16"}[half]
    project.commit("Start", loop(dtype=dtype))
    culprit = project.commit("Simplify", loop(dtype=dtype, autocast=False))
    project.filler(1)
    answer = project.report("find", "HEAD~2..HEAD", *META, "--metric", "flop_count_fp32", *FEW_RUNS)
    change = only_change(answer)
    assert (change["revision"], change["kind"], change["before"]) == (culprit, "regression", 0)
    assert change["after"] == pytest.approx(2 * 2 * BATCH * WEIGHTS, rel=1e-3)
    assert "model(torch.ones" in change["explanation"]["counts"][0]["code"]
    assert answer["device"] == "meta"
    assert "not measurements of a GPU" in answer["notes"][0]


@pytest.mark.parametrize(
    ("needs", "length"), [(USUAL, 1000), pytest.param(NEWEST, 1024, marks=pytest.mark.slow)], ids=["padded", "whole"]
)
def test_a_trainer_of_seven_billion_weights_needs_only_a_configuration(project, needs, length):
    project.commit("Start", {"train.py": TRAINER.format(length=length)})
    values = project.values(*META, needs=needs)
    # An H100 held 51,490 MiB for such a step.
    assert values["estimated_gpu_memory_bytes"] / 2**20 == pytest.approx(51_490, rel=0.05)
    assert values["flop_count_bf16"] == pytest.approx(6 * 6.6e9 * 2048, rel=0.06)
    assert (values["flop_count_fp32"], values["masked_attention_calls"]) == (0, 32 * (length < 1024))
    assert not {"loss", "samples_per_second", "wall_seconds"} & values.keys()


def test_an_added_all_gather_fails_a_gate_on_eight_ranks(project):
    project.commit("Base", {"train.py": SHARDED.format(again=False)})
    project.commit("Head", {"train.py": SHARDED.format(again=True)})
    command = ("torchrun", "--nproc-per-node", "8", "--monitor-interval", "0.1", "train.py")
    assert project.values(*META, needs=USUAL, command=command)["collectives"] == 12
    options = (*META, "--metric", "collectives", "--confidence", "0.6")
    gate = project.report("compare", "HEAD~1", "HEAD", *options, needs=USUAL, status=1)  # with no launcher to import
    assert [(each["before"], each["after"]) for each in gate["metrics"]] == [(8, 12)]


def test_logging_saving_and_experts_get_stand_ins_and_no_real_file_is_written(project):
    project.commit("Start", {"train.py": EXPERTS, "kept/weights.pt": "trained for a week"})
    answer = project.report("metrics", *META, "--allow-write", "kept")
    values = {each["metric"]: each["value"] for each in answer["metrics"]}
    assert values["flop_count"] == 2 * 64 * 64 * (16 + 2 * 4 * 8)  # the router has no backward pass
    assert all(word in " ".join(answer["notes"]) for word in ("equal shares", "finite", "logged", "logs, saves"))
    assert (project.path / "kept/weights.pt").read_text() == "trained for a week"


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("if loss.item() * 2 > 3: model(torch.ones(1))", "train.py:8 depends on a value"),
        (
            "import numpy; mean = numpy.mean([loss.item()])\n    if mean > 3: model(loss)",
            "train.py:9 depends on a value",
        ),
        ("import spikes; spikes.Guard()(float(loss), model)", "spikes.py:3, called from train.py:8, depends on"),
        ("torch.ones(3)[torch.rand(3) < loss.item()]", "the shape of its result is unknown"),
        ("loss + torch.ones(3)", "a tensor on the host beside one on the GPU"),
        ("raise KeyError('x')", "the run that counts failed with KeyError"),
    ],
)
def test_what_cannot_be_counted_is_refused_and_never_a_regression(project, check, said):
    guard = "class Guard:\n    def __call__(self, loss, model):\n        if loss > 3: model.zero_grad()\n"
    project.commit("Head", loop(check=check) | {"spikes.py": guard})
    assert_refused(project.run("compare", "HEAD", "HEAD", *META), said)


def test_a_sweep_keeps_estimates_apart_and_the_site_says_what_they_are(project):
    needs = json.dumps(TORCH_ALONE)
    declared = f'[benchmarks.train]\ncommand = ["python", "train.py"]\nhold = []\nwith = {needs}\n'
    project.commit("Start", {**loop(), "trainbisect.toml": declared})
    done = trainbisect("run", "HEAD", "--bench", "train", *META, "--gpu", "a100", cwd=project.path)
    assert done.returncode == 0, done.stderr
    assert "not measurements of a GPU" in done.stdout
    assert trainbisect("publish", cwd=project.path).returncode == 0
    (page,) = (project.path / "site/benchmarks").glob("*.html")
    assert "trainonmeta" in page.name.lower()
    assert all(text in page.read_text() for text in ("estimated_gpu_memory_bytes", "not measurements of a GPU"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((*META, "--metric", "loss"), "a loss has no value"),
        ((*META, "--gpu", "h1000"), "one of h100"),
        (("--gpu", "h100"), "add --device meta"),
        (("--metric", "estimated_gpu_memory_bytes"), "add --device meta"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(options, said):
    assert_refused(trainbisect("metrics", *options, "--", "python", "-c", "pass"), said)


@pytest.mark.slow
def test_llama_s_causal_mask_is_found_at_real_size(transformers_repo):
    options = ("--bench", "real-models", "--param", "tuning=lora", "--metric", "estimated_gpu_memory_bytes", "--json")
    done = trainbisect("find", "cef2e40e0..9fe360883", "--repo", os.fspath(transformers_repo), *META, *options)
    largest = max(json.loads(done.stdout)["changes"], key=lambda each: each["after"] - each["before"])
    assert largest["revision"].startswith("115ac94d0")
    assert any("causal_mask" in line["code"] for line in largest["explanation"]["counts"])
