"""Time, memory and the optimizer of a training loop."""

import pytest

pytestmark = pytest.mark.torch

TRAINING = """\
import torch
from torch import nn

def collate(rows):
    return torch.stack(rows)

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(8, 8), nn.Linear(8, 1)

    def forward(self, batch):
        hidden = self.body(batch)
        return self.head(hidden).pow(2).mean()

def train(wrap=lambda model: model):
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.001)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 100)
    loader = torch.utils.data.DataLoader(list(torch.ones(48, 8)), 2, collate_fn=collate)
    model = wrap(model)
    for number, batch in enumerate(loader):
        model(batch).backward()
        if number % 2:
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
"""
SCRIPT = "import toy\ntoy.train()\n"


def line_of(code, edits):
    text = TRAINING
    for old, new in edits.items():
        text = text.replace(old, new)
    return next(number for number, line in enumerate(text.splitlines(), 1) if code in line)


def test_slow_python_in_collate_and_a_large_tensor_in_forward_are_both_named(explain):
    edits = {
        "    return torch.stack": "    sum(number for number in range(1_500_000))\n    return torch.stack",
        "        hidden =": "        self.kept = getattr(self, 'kept', None) or [torch.ones(2**26)]\n        hidden =",
    }
    answer = explain(None, edits, script=SCRIPT, model=TRAINING, profile=True)
    hotspot, (allocation,) = answer["hotspots"][0], answer["allocations"]
    assert [hotspot[key] for key in ("function", "line", "per")] == ["collate", line_of("sum(", edits), "step"]
    assert (allocation["function"], allocation["line"]) == ("Model.forward", line_of("2**26", edits))
    assert allocation["bad_bytes"] == pytest.approx(2**28, rel=0.01)


@pytest.mark.slow
def test_a_slow_backward_pass_is_charged_to_the_forward_line_that_caused_it(explain):
    # Only its gradient is as large as the table.
    table = {"self.body, self.head =": "self.table = nn.Parameter(torch.ones(2**21, 8)); self.body, self.head ="}
    table |= {"model.parameters()": "model.head.parameters()"}
    edits = table | {"        hidden =": "        batch = batch + self.table[torch.tensor([0, 1])]\n        hidden ="}
    hotspots = explain(table, edits, script=SCRIPT, model=TRAINING, profile=True)["hotspots"]
    (hotspot,) = (each for each in hotspots if each["backward"])
    assert (hotspot["function"], hotspot["line"]) == ("Model.forward", line_of("self.table[", edits))
    assert hotspot["module"] == "Model"
    assert hotspot["operator"].startswith("aten::")


def test_the_learning_rate_the_schedule_and_a_frozen_layer_are_named_across_accumulation(explain):
    edits = {
        "lr=0.001": "lr=0.01",
        "optimizer, 100": "optimizer, 20",
        "model = Model()": "model = Model(); model.body.bias.requires_grad_(False)",
    }
    found = {each["aspect"]: each for each in explain(None, edits, script=SCRIPT, model=TRAINING)["differences"]}
    assert found["optimizer"]["summary"].endswith("settings differ: the learning rate (lr) went from 0.001 to 0.01.")
    assert found["schedule"]["summary"].startswith("The schedule differs: after 20 steps")
    assert found["trainable"]["summary"] == "Gradients no longer reach body.bias."
    assert float(found["update"]["bad"]) / float(found["update"]["good"]) == pytest.approx(10, rel=0.1)


def test_a_second_optimizer_is_compared_too(explain):
    def with_rate(rate):
        return {
            "    scheduler =": f"    other = torch.optim.SGD(model.head.parameters(), lr={rate})\n    scheduler =",
            "            scheduler.step()": "            model(batch).backward(); other.step()",
        }

    found = explain(with_rate(0.1), with_rate(1), script=SCRIPT, model=TRAINING)["differences"]
    assert ("lr=0.1", "lr=1") in [(each["good"], each["bad"]) for each in found]


@pytest.mark.slow
def test_a_graph_break_and_recompilations_are_counted(explain):
    edits = {"        hidden =": "        self.n = getattr(self, 'n', 0) + 1; print(self.n)\n        hidden ="}
    script = "import torch, toy\ntoy.train(lambda model: torch.compile(model, backend='aot_eager'))\n"
    found = explain(None, edits, script=script, model=TRAINING, profile=True)["differences"]
    counts = {each["summary"].partition(" went")[0]: each for each in found if each["aspect"] == "compilation"}
    for name in ("Graph breaks", "Recompilations"):
        assert counts[name]["good"] == "0" != counts[name]["bad"]
