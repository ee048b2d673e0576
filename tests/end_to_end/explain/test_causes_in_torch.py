"""Causes that lie outside a model's modules, and trainings as they are run on GPUs."""

import json

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.end_to_end.loops.environments import NEWEST, TORCH_ALONE, TORCH_ALONE_DAY, USUAL, flags
from tests.repos import Repo

pytestmark = pytest.mark.torch

SAMPLER = """\
import torch

def step(image, sigma):
    harmless = torch.where(image > 0, image.log(), 0)
    ratio = torch.tensor(sigma).log()
    return image * ratio + image * -ratio + harmless

def sample():
    image, _unused = torch.linspace(-1, 1, 8), torch.empty(0).mean()
    for _ in range(300):
        image = image + 0
    for sigma in (1.0, 0.5, 0.1):
        image = step(image, sigma)
    return image.mean().item()
"""
COMPILED = """\
import torch

def rotate(x):
    return x.sin()

def forward(x):
    return rotate(x * 2) + 1
"""
SHARDED = """\
import torch, torch.distributed as ranks
{imports}

def train():
    ranks.init_process_group("gloo")
    torch.manual_seed(0)
    model, batch = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)), torch.ones(2, 8)
    {shard}
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
    while True:
        {output}.pow(2).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
"""
BY_HAND = {
    "imports": "from torch.distributed._tensor import DeviceMesh, Replicate, Shard, distribute_tensor",
    "shard": """mesh = DeviceMesh("cpu", [0, 1])
    for layer in model:
        layer.weight, layer.bias = (torch.nn.Parameter(distribute_tensor(p, mesh, [Shard(0)])) for p in layer.parameters())
    batch = distribute_tensor(batch, mesh, [Replicate()])""",  # noqa: E501
    "output": "model(batch).redistribute(mesh, [Replicate()]).to_local()",
}
FSDP2 = {
    "imports": "from torch.distributed.fsdp import fully_shard",
    "shard": "[fully_shard(part, mesh=ranks.init_device_mesh('cpu', (2,))) for part in (*model, model)]",
    "output": "model(batch)",
}
SCALED = """\
import torch

def train():
    model = torch.nn.Linear(8, 8)
    optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler("cpu")
    for step in range(9):
        overflow = float("inf") if step in () else 1.0
        scaler.scale(model(torch.ones(2, 8)).sum() * overflow).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
"""


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """The arguments that name a repository whose last commit makes this edit, and its environment."""
    monkeypatch.chdir(tmp_path)

    def make(code, old, new, script, needs=TORCH_ALONE):
        repo = Repo(tmp_path / "repo", TORCH_ALONE_DAY) if needs is TORCH_ALONE else Repo(tmp_path / "repo")
        assert old in code
        for each in (code, code.replace(old, new)):
            repo.commit("Edit", {"toy/__init__.py": each})
        (tmp_path / "run.py").write_text(f"import torch, toy\n{script}\n")
        return ("--repo", repo, *flags(needs))

    return make


def explain(*arguments, command=("python", "run.py")):
    done = trainbisect("explain", "HEAD~1", "HEAD", "--json", "--no-profile", *arguments, "--", *command)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_nan_outside_any_module_is_followed_from_its_first_operator_and_a_harmless_one_is_not(edited):
    answer = explain(*edited(SAMPLER, "0.1)", "0.0)", "print('mean =', toy.sample())"))
    assert [(each["text"], each["line"]) for each in answer["incidents"]] == [
        ("aten::log gives infinity", 5),
        ("aten::mul gives NaN", 6),
    ]


def test_a_nan_that_both_sides_make_is_named_where_only_one_masks_it(edited):
    code = "import torch\ndef mean(x):\n    shares = x / x.sum()\n    return shares.nan_to_num().mean().item()\n"
    (found,) = explain(*edited(code, ".nan_to_num()", "", "print('mean =', toy.mean(torch.zeros(2)))"))["incidents"]
    assert (found["text"], found["line"]) == ("aten::div gives NaN, as on the other side, where it is masked away", 3)


def test_another_dtype_of_weights_is_named_though_no_model_runs_and_it_is_freed(edited):
    code = "import torch\ndef make():\n    model = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in 'ab')).half()\n"
    (found,) = explain(*edited(code, ".half()\n", ".half()\n    model[1].float()\n", "toy.make()"))["differences"]
    assert (
        found["summary"]
        == "2 of the 4 weights of Sequential are now float32 in place of float16, starting with 1.weight."
    )


def test_more_compiled_graphs_are_explained_by_the_break_its_reason_and_its_line(edited):
    script = (
        "graphs = []\ntorch.compile(toy.forward, backend=lambda graph, _: graphs.append(1) or graph)(torch.ones(2))\n"
        "print('graphs =', len(graphs))"
    )
    arguments = edited(
        COMPILED, "    return x.sin()", "    if x.sum() > 0:\n        x = -x\n    return x.sin()", script
    )
    answer = find(
        "HEAD~1..HEAD", *arguments, "--confidence", 0.6, "--metric", "graphs", "--", "python", "run.py", explained=True
    )
    explanation = only_change(answer)["explanation"]
    first = explanation["incidents"][0]
    assert (first["kind"], first["function"], first["code"]) == ("graph-break", "rotate", "if x.sum() > 0:")
    assert first["text"].startswith("Dynamic control flow")
    assert explanation["differences"] == []


@pytest.mark.parametrize(
    ("parts", "needs"), [(BY_HAND, TORCH_ALONE), pytest.param(FSDP2, NEWEST, marks=pytest.mark.slow)]
)
def test_a_model_that_is_sharded_over_two_ranks_is_watched_on_the_first_alone(edited, parts, needs):
    arguments = edited(SHARDED.format(**parts), "lr=0.1", "lr=0.2", "toy.train()", needs)
    answer = explain(*arguments, command=("torchrun", "--standalone", "--nproc-per-node", 2, "run.py"))
    assert answer["watched"].startswith("1 forward and 1 backward of ")
    assert [each["aspect"] for each in answer["differences"]] == ["optimizer", "update"]


def test_a_step_that_a_fused_optimizer_skips_is_no_update(edited):
    answer = explain(*edited(SCALED, "step in ()", "step in (0, 1)", "toy.train()", USUAL))
    assert "update" not in [each["aspect"] for each in answer["differences"]]
    assert "the optimizer (no update was seen)" not in answer["not_watched"]
