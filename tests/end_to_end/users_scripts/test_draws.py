"""A commit that draws other random numbers, in a script that sets its own seed."""

import json
import random

import pytest

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY, flags
from tests.repos import Repo
from tests.toys import LOSS
from trainbisect_probe.draws.seeds import _shifted

SCRIPT = "import random, toy\nrandom.seed({seed})\nprint('loss =', toy.loss())\n"
LOADER = """\
import torch

def loss():
    torch.manual_seed(0)
    first = torch.nn.Linear(8, 8); second = torch.nn.Linear(8, 8)
    torch.optim.SGD([*first.parameters(), *second.parameters()], lr=1)
    batches = torch.utils.data.DataLoader(range(64), 4, shuffle=True, generator=torch.Generator().manual_seed(1))
    return 900 + next(iter(batches)).sum().item()
"""


@pytest.fixture
def redrawn(toy, desk):
    def commit(level, spread, seed=0):
        (desk / "bench.py").write_text(SCRIPT.format(seed=seed))
        code = "import random\ndef loss():\n    {}\n    return {} + random.uniform(-1, 1) * {}".format
        toy.code(code("pass", 1, spread))
        return toy.code(code("random.random()", level, spread))

    return commit


def gate(toy, *options):
    done = trainbisect("compare", "HEAD~1", "HEAD", "--repo", toy, "--json", *FEW_RUNS, *options, *LOSS)
    answer = json.loads(done.stdout)
    return answer["verdict"], answer["notes"]


def test_another_draw_is_named_as_a_change_and_not_as_a_regression(toy, redrawn):
    culprit = redrawn(level=1, spread=0.1, seed=1)
    change = only_change(find("HEAD~1..HEAD", "--repo", toy, *LOSS))
    assert change["after"] > 1.1 * change["before"]
    assert (change["revision"], change["kind"]) == (culprit, "change")
    assert change["notes"][0].endswith("this is only another draw, and no regression.")


def test_a_regression_stays_one_though_the_draws_differ_too(toy, redrawn):
    redrawn(level=2, spread=0.1)
    change = only_change(find("HEAD~1..HEAD", "--repo", toy, *FEW_RUNS, *LOSS))
    assert change["kind"] == "regression"
    assert "but that is not all: loss moves this way at 4 of 4 seeds" in change["notes"][0]


def test_a_training_that_diverges_by_another_amount_at_each_seed_is_a_regression(toy, redrawn):
    redrawn(level="10 ** random.uniform(1, 18)", spread=0.1)
    assert only_change(find("HEAD~1..HEAD", "--repo", toy, *FEW_RUNS, *LOSS))["kind"] == "regression"
    assert gate(toy)[0] == "regression"


def test_a_gate_passes_another_draw_once_other_seeds_rule_out_a_worsening(toy, redrawn):
    redrawn(level=1, spread=0.02, seed=1)  # 2.9% worse at that seed
    verdict, notes = gate(toy)
    assert verdict == "no-regression"
    assert "The head has other random numbers, so loss was judged over several seeds." in notes


def test_a_gate_does_not_pass_a_regression_that_a_lucky_seed_hides(toy, redrawn):
    redrawn(level=1.15, spread=0.1, seed=15)  # better at that seed
    assert gate(toy)[0] == "regression"


def test_a_gate_does_not_trust_a_lucky_seed_because_the_next_one_gives_the_same(toy, desk):
    (desk / "bench.py").write_text(SCRIPT.format(seed=0))
    lucky = [random.Random(_shifted(shift, 0)).random() for shift in (0, 1)]
    code = "import random\ndef loss():\n    drawn = random.random()\n    return {}".format
    toy.code(code("1"))
    toy.code(code(f"(0.999 if drawn in {lucky} else 2) + 0 * random.random()"))
    assert gate(toy)[0] == "regression"


def test_a_gate_with_too_few_runs_for_other_seeds_does_not_pass(toy, redrawn):
    redrawn(level=1.15, spread=0.1, seed=15)
    assert gate(toy, "--max-measurements", 8)[0] == "inconclusive"


@pytest.mark.torch
def test_a_loader_s_own_generator_and_layers_made_in_another_order_are_seen_and_shifted(tmp_path):
    repo, swapped = Repo(tmp_path / "toy", TORCH_ALONE_DAY), "second = torch.nn.Linear(8, 8); first = "
    repo.commit("Start", {"toy/__init__.py": LOADER})
    edited = LOADER.replace("first = torch.nn.Linear(8, 8); second = ", swapped).replace("seed(1)", "seed(2)")
    repo.commit("Draw in another order", {"toy/__init__.py": edited})
    (tmp_path / "bench.py").write_text(SCRIPT.format(seed=0))
    change = only_change(find("HEAD~1..HEAD", "--repo", repo, *flags(TORCH_ALONE), *FEW_RUNS, *LOSS, cwd=tmp_path))
    assert change["kind"] == "change"
    assert change["notes"][0].startswith("It has another order of the data and other initial weights.")
