"""What trainings on a GPU do, imitated on the CPU."""

import pytest

from tests.end_to_end.loops.environments import USUAL
from tests.end_to_end.loops.runs import listing

pytestmark = pytest.mark.torch

START = """
import time, torch
now = 0.0
time.perf_counter = lambda: now
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.0)
"""
# As DeepSpeed scales a loss: by a number that changes, and then by the accumulation steps.
OWN_SCALE = f"""{START}
for scale in (65536.0, 32768.0, 2.0):
    for _ in range(2):
        loss = model(torch.ones(8, 4)).sum() * 0 + 3
        (loss.float() * scale / 2).backward()
    optimizer.step()
"""
# A graph is recorded from one step, which does not run. Each replay then runs it, without any Python.
GRAPH = f"""{START}
assert hasattr(torch.cuda.CUDAGraph.replay, "__wrapped__")
from trainbisect_probe.loops import optimizers
class Graph: pass
for name in ("capture_begin", "replay"):
    listened = getattr(torch.cuda.CUDAGraph, name)
    listened.__closure__[listened.__code__.co_freevars.index("function")].cell_contents = lambda self: None
    setattr(Graph, name, listened)
def step():
    loss = model(torch.ones(8, 4)).sum() * 0 + 3
    loss.backward()
    optimizer.step()
    return loss
for _ in range(11):
    now += 5
    step()
graph = Graph()
graph.capture_begin()
optimizers._is_recorded = lambda tensor: True
loss = step()
optimizers._is_recorded = lambda tensor: False
for replay in range(10**6):
    now += 0.5
    loss.data.fill_(replay)
    graph.replay()
"""


def test_a_loss_scale_without_a_gradscaler_is_seen_and_is_no_part_of_the_loss(tmp_path):
    metrics, _ = listing(tmp_path, USUAL, "--metric", "loss@3", "--", "python", "-c", OWN_SCALE)
    assert (metrics["loss_scale"], metrics["loss:mean"], metrics["loss@3"]) == (65536, 3, 3)


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1), ("float16", 128)])
def test_a_factor_like_a_batch_size_is_a_loss_scale_only_in_fp16(tmp_path, dtype, scale):
    script = f"{START}(model.weight.to(torch.{dtype}).float().mean() * 128).backward()\noptimizer.step()"
    assert listing(tmp_path, USUAL, "--", "python", "-c", script)[0]["loss_scale"] == scale


def test_the_steps_that_a_cuda_graph_replays_are_the_ones_timed_and_can_be_stopped(tmp_path):
    metrics, _ = listing(tmp_path, USUAL, "--stop-after-steps", 30, "--metric", "loss@20", "--", "python", "-c", GRAPH)
    assert (metrics["samples_per_second"], metrics["steps_trained"], metrics["loss@20"]) == (16, 30, 8)
