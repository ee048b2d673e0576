"""The counts of a user's own loop, on a real CPU."""

import pytest

from tests.end_to_end.counts.conftest import META, loop

pytestmark = pytest.mark.torch

SCRIPT = """\
import itertools, sys, torch
from torch.nn.functional import scaled_dot_product_attention as attend

def train():
    convolution, linear = torch.nn.Conv1d(16, 64, 1, bias=False), torch.nn.Linear(64, 4096, bias=False)
    optimizer = torch.optim.Adam([convolution.weight, linear.weight])
    for step in range(3):
        tokens = convolution(torch.ones(4, 16, 32)).transpose(1, 2)[:, None]
        mixed = attend(tokens, tokens, tokens, torch.zeros(32, 32))
        loss = linear(mixed).pow(2).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item(), torch.arange(3).tolist(), torch.cuda.empty_cache()

if "profile" in sys.argv:
    with torch.profiler.profile(profile_memory=True) as profile:
        train()
    events = [each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"]
    print("peak =", max(itertools.accumulate(each.nbytes() for each in sorted(events, key=lambda e: e.start_us()))))
else:
    train()
"""


def test_counts_are_right_and_the_same_without_data(project):
    project.commit("Start", {"train.py": SCRIPT})
    real = project.values("--metric", "flop_count")
    convolution, attention, linear = 2 * 128 * 16 * 64, 2 * 2 * 128 * 32 * 64, 2 * 128 * 64 * 4096
    assert real["flop_count"] == 2 * convolution + 3 * (attention + linear)  # the data has no gradient
    assert (real["host_reads"], real["masked_attention_calls"], real["collectives"]) == (3, 1, 0)
    assert real["bytes_moved"] > real["peak_allocated_bytes"] > 4 * 128 * 4096
    blank = project.values(*META, "--gpu", "none")
    estimate = blank.pop("estimated_gpu_memory_bytes")
    assert blank == real
    profiled = project.values(command=("python", "train.py", "profile"))
    assert estimate == pytest.approx(profiled["peak"], rel=0.02)


def test_one_more_random_draw_leaves_the_batch_as_it_was(project):
    script = """\
import sys, torch
rows = [torch.ones(length, 4) for length in range(1, 99)]
model = torch.nn.LSTM(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(rows, shuffle=True)
sys.argv[1:] and next(iter(loader))
for batch in loader:
    model(batch)[0].sum().backward()
    optimizer.step()
"""
    project.commit("Start", {"train.py": script})
    plain, peeking = (
        project.values("--metric", "flop_count", command=("python", "train.py", *more)) for more in ("", "x")
    )
    assert plain == peeking
    assert plain["flop_count"] > 0


def small(**options):
    return loop(device="cpu", width=4, steps=8, autocast=False, **options)


def test_a_gate_shows_added_reads_and_explain_names_their_line(project):
    project.commit("Base", small())
    project.commit("Head", small(check="[loss.item() for _ in range(30)]"))
    gate = project.run("compare", "HEAD~1", "HEAD", "--max-measurements", 2)
    assert ["host_reads", "0", "30", "not", "judged"] in [line.split() for line in gate.stdout.splitlines()]
    assert "flop_count" not in gate.stdout
    (line, *_) = project.report("explain", "HEAD~1", "HEAD", *META, "--gpu", "none")["counts"]
    assert (line["metric"], line["good"], line["bad"]) == ("host_reads", 0, 30)
    assert (line["path"], line["line"], line["hunk"]["line"]) == ("train.py", 8, 8)


def test_a_script_s_own_value_comes_first_and_counts_join_other_metrics(project):
    project.commit("Start", small(check="print('operators =', 7); loss.item()"))
    values = project.values("--metric", "operators", "--metric", "host_reads", "--metric", "graph_breaks")
    assert (values["operators"], values["host_reads"], values["graph_breaks"]) == (7, 1, 0)
    assert values["step_seconds"] > 0
