"""nanoGPT's own train.py, which has no Trainer, no DataLoader and no package."""

import os
import pickle
import random
from array import array

import pytest

from tests.end_to_end.loops.environments import flags
from tests.repos import write_files

pytestmark = [pytest.mark.torch, pytest.mark.slow]

TINY = (
    "--device=cpu --dtype=float32 --compile=False --n_layer=1 --n_head=2 --n_embd=16 --block_size=16 --batch_size=4 "
    "--gradient_accumulation_steps=2 --eval_iters=2 --learning_rate=0.01 --warmup_iters=10"
)


@pytest.mark.parametrize(
    ("options", "length"),
    [(("--metric", "loss"), "--max_iters=20"), (("--metric", "step_loss@20", "--stop-after-steps", 20), "")],
    ids=["printed", "watched"],
)
def test_the_commit_that_changed_the_warm_up_is_found(find, tmp_path, options, length):
    if "NANOGPT_REPO" not in os.environ:
        pytest.skip("set NANOGPT_REPO to a clone of karpathy/nanoGPT")
    noise = random.Random(0)
    tokens = array("H", ((index + noise.randrange(2)) % 32 for index in range(4000))).tobytes()
    files = {"train.bin": tokens, "val.bin": tokens, "meta.pkl": pickle.dumps({"vocab_size": 32})}
    data = write_files(tmp_path / "data", files)
    # It opens configurator.py in the folder where it runs, and this test runs outside the clone.
    command = f"cd {{source}} && python train.py --dataset={data} --out_dir={{tmp}} {TINY} {length}"
    where = ("--repo", os.environ["NANOGPT_REPO"], *flags(["torch==2.5.1", "numpy"]))
    finished = find("eba36e84..master", *where, *options, "--", "sh", "-c", command)
    assert [culprit[:9] for culprit in finished.culprits] == ["dc81cb368"]
    assert "could not be followed" not in " ".join(finished.report["notes"])
