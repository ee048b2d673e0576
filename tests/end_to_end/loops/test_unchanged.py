"""A script computes and compiles the same with the probe as without it."""

import json

import pytest

from tests.end_to_end.loops.environments import NEWEST, OLDEST, USUAL
from tests.end_to_end.loops.runs import listing
from tests.repos import write_files

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("writable")]

SCRIPT = """
import json, sys, torch, torch._dynamo
from torch.utils.data import DataLoader

torch.manual_seed(0)
graphs, losses = [], []
def backend(graph, _inputs):
    graphs.append(len(graph.graph.nodes))
    return graph.forward
compiled = lambda code, **options: torch.compile(code, backend=backend, **options)

def train(batches, compile_model=False, compile_forward=False, compile_step=False, compile_optimizer=False):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(0.5), torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model = compiled(model, fullgraph=True) if compile_model else model
    forward = lambda batch: model(batch).pow(2).mean()
    forward = compiled(forward, fullgraph=True) if compile_forward else forward
    update = compiled(optimizer.step) if compile_optimizer else optimizer.step
    def step(batch):
        loss = forward(batch)
        loss.backward()
        update()
        optimizer.zero_grad()
        return loss.detach()
    step = compiled(step) if compile_step else step
    losses.extend(step(batch).item().hex() for batch in batches)

random = lambda: (torch.randn(3, 4) for _ in range(6))
if sys.argv[2] == "eager first":
    train(random())
train(random(), compile_forward=True)
train(random(), compile_model=True)
train(DataLoader(torch.randn(18, 4), 3, shuffle=True), compile_step=True)
train(random(), compile_optimizer=True)
breaks = sum(torch._dynamo.utils.counters["graph_break"].values())
json.dump({"losses": losses, "graphs": graphs, "breaks": breaks}, open(sys.argv[1], "w"))
"""
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("requirements", "order"),
    [
        (USUAL, "compiled first"),
        pytest.param(USUAL, "eager first", marks=SLOW),
        *(
            pytest.param(each, order, marks=SLOW)
            for each in (OLDEST, NEWEST)
            for order in ("compiled first", "eager first")
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else each[-1],
)
def test_every_loss_is_the_same_to_the_bit_and_so_is_every_compiled_graph(project, tmp_path, requirements, order):
    write_files(project, {"train.py": SCRIPT})
    both = f"env -u TRAINBISECT_PROBE python train.py plain.json '{order}' && python train.py probed.json '{order}'"
    metrics, _ = listing(tmp_path, requirements, "--metric", "loss:mean", "--", "sh", "-c", both)
    plain, probed = (json.loads((project / f"{name}.json").read_text()) for name in ("plain", "probed"))
    assert len(plain["graphs"]) >= 3
    # With the probe, torch 2.1 also counts the break that is written in its own optimizers. No graph is split by it.
    assert probed == plain | {"breaks": plain["breaks"] + (requirements == OLDEST)}
    losses = [float.fromhex(each) for each in plain["losses"]]
    assert metrics["loss:mean"] == sum(losses) / len(losses)
