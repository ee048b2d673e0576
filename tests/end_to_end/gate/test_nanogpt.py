"""Five pull requests to nanoGPT, judged by the benchmark that `init` writes and the gate of the example workflow."""

import os
import pickle
import subprocess
from array import array

import pytest

from tests.command_line import trainbisect
from tests.end_to_end.action.runner import WORKFLOW, Runner
from tests.repos import Repo

pytestmark = [pytest.mark.torch, pytest.mark.slow]

CONFIG = """\
dataset, device, dtype, compile = "tiny", "cpu", "float32", False
n_layer, n_head, n_embd, block_size, batch_size, gradient_accumulation_steps = 1, 2, 16, 16, 4, 2
eval_iters, warmup_iters, learning_rate = 2, 5, 0.01
"""
TOKENS = array("H", (index % 32 for index in range(4000))).tobytes()
DATA = {"train.bin": TOKENS, "val.bin": TOKENS, "meta.pkl": pickle.dumps({"vocab_size": 32})}
NO_LEARNING = ("train.py", "param_group['lr'] = lr", "param_group['lr'] = lr * 0")
# Each has an edit, the end of its message, and the gate's exit status. torch 2.1 cannot read the arrays of numpy 2.
PULL_REQUESTS = {
    "harmless": (("train.py", "# training loop", "# the training loop"), "", 0),
    "script": (NO_LEARNING, "", 1),
    "config": (("config/tiny.py", "0.01", "0.00001"), "", 1),
    "upgrade": (("requirements.txt", "numpy==1.26.2", "numpy==2.0.2"), "", 1),
    "accepted": (NO_LEARNING, "Trainbisect-Accept: loss:mean", 0),
}


def test_each_pull_request_gets_the_right_exit_status(tmp_path):
    if "NANOGPT_REPO" not in os.environ:
        pytest.skip("set NANOGPT_REPO to a clone of karpathy/nanoGPT")
    runner = Runner(tmp_path).with_this_installation()
    subprocess.run(["git", "clone", "--quiet", os.environ["NANOGPT_REPO"], runner.workspace], check=True)
    repo = Repo(runner.workspace, "2024-09-01")
    files = {"config/tiny.py": CONFIG, "requirements.txt": "torch==2.1.2\nnumpy==1.26.2\nsetuptools\n"}
    repo.commit("Add a small run", files | {f"data/tiny/{name}": content for name, content in DATA.items()})
    declared = trainbisect(
        "init", "--stop-after-steps", 30, "--", "python", "train.py", "config/tiny.py", cwd=repo.path
    )
    assert declared.returncode == 0, declared.stderr
    base, statuses = repo.commit("Add the benchmark"), {}
    (step,) = (each for each in WORKFLOW["jobs"]["gate"]["steps"] if "trainbisect" in each.get("uses", ""))
    for name, ((file, old, new), trailer, _) in PULL_REQUESTS.items():
        repo.branch(name, base)
        text = (repo.path / file).read_text()
        assert old in text
        repo.commit(f"Edit {file}\n\n{trailer}", {file: text.replace(old, new)})
        repo.git("checkout", "--detach", base)
        done = runner.run(step["with"], "pull_request", {}, repo.merge(name))
        print(done.stdout)
        statuses[name] = done.returncode
    assert statuses == {name: status for name, (*_, status) in PULL_REQUESTS.items()}
