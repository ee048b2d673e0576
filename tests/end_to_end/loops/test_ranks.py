import pytest

from tests.end_to_end.loops.environments import NEWEST, USUAL
from tests.end_to_end.loops.runs import listing
from tests.end_to_end.users_scripts.training import TORCHRUN
from tests.repos import write_files

pytestmark = pytest.mark.torch

SCRIPT = """
import torch, torch.distributed as ranks
from torch.distributed.optim import ZeroRedundancyOptimizer

ranks.init_process_group("gloo")
torch.manual_seed(ranks.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW)
for step, batch in enumerate(torch.utils.data.DataLoader(torch.randn(999, 4), 3 + ranks.get_rank()), 1):
    loss = model(batch).pow(2).mean()
    loss.backward()
    optimizer.step()
    total = loss.detach().double()
    ranks.all_reduce(total)
    if ranks.get_rank() == 0:
        print("last =", step, *(["third =", total.item() / 2] if step == 3 else []))
"""


@pytest.mark.parametrize("requirements", [USUAL, pytest.param(NEWEST, marks=pytest.mark.slow)], ids=["usual", "newest"])
def test_two_ranks_stop_together_and_give_all_their_samples_and_their_mean_loss(project, tmp_path, requirements):
    write_files(project, {"train.py": SCRIPT})
    options = ("--stop-after-steps", 8, "--metric", "loss@3")
    metrics, _ = listing(tmp_path, requirements, *options, "--", *TORCHRUN, "train.py")
    assert (metrics["last"], metrics["loss@3"]) == (8, metrics["third"])
    assert metrics["samples_per_second"] * metrics["step_seconds"] == pytest.approx(3 + 4)
