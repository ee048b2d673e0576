"""Other people's scripts, unedited, in a folder that holds the checkpoints of an earlier training."""

import os
import pickle
import random
import subprocess
import time
from array import array
from contextlib import suppress

import pytest

from tests.command_line import find, only_change, trainbisect, wait_until
from tests.end_to_end.harm.conftest import Machine, contents
from tests.end_to_end.loops.environments import flags
from tests.end_to_end.loops.test_nanogpt import TINY
from tests.end_to_end.users_scripts.test_real_runs import MODEL
from tests.repos import write_files

pytestmark = [pytest.mark.torch, pytest.mark.slow, pytest.mark.parametrize("protection", ["mounts", "landlock"])]


def culprit_in(folder, machine, ends, options, command, checkpoint):
    """It trains once for real. Then a search is killed as a run saves its checkpoint, and the next one finishes."""
    done = trainbisect("metrics", ends.partition("..")[0], *options, "--allow-write", "out", "--", *command, cwd=folder)
    assert (done.returncode, bool(list(folder.glob(checkpoint)))) == (0, True), done.stderr
    before, scratch = contents(folder), write_files(machine.home / "tmp", {"mine": ""})
    words = [*machine.program, "find", ends, *map(str, (*options, "--", *command))]
    with subprocess.Popen(words, cwd=folder, env=os.environ | {"TMPDIR": str(scratch)}) as search:

        def is_saving():
            with suppress(FileNotFoundError):  # that run has just ended
                return any(
                    not file.is_symlink() and file.is_file() and file.stat().st_mtime > began
                    for file in scratch.glob(f"*/*/copy{folder}/{checkpoint}")
                )

        began = time.time()
        wait_until(is_saving, seconds=600)
        search.kill()
    wait_until(lambda: os.listdir(scratch) == ["mine"])
    assert contents(folder) == before
    answer = find(ends, *options, "--", *command, cwd=folder, program=machine.program)
    assert contents(folder) == before
    return only_change(answer)["revision"][:9]


def test_nanogpt(protection, tmp_path):
    if "NANOGPT_REPO" not in os.environ:
        pytest.skip("set NANOGPT_REPO to a clone of karpathy/nanoGPT")
    folder, noise = tmp_path / "nanoGPT", random.Random(0)
    subprocess.run(["git", "clone", "--quiet", os.environ["NANOGPT_REPO"], folder], check=True)
    tokens = array("H", ((index + noise.randrange(2)) % 32 for index in range(4000))).tobytes()
    write_files(
        folder / "data/mine", {"train.bin": tokens, "val.bin": tokens, "meta.pkl": pickle.dumps({"vocab_size": 32})}
    )
    options = ("--repo", ".", *flags(["torch==2.5.1", "numpy"]), "--metric", "loss")
    command = ("python", "{source}/train.py", "--dataset=mine", "--max_iters=20", "--eval_interval=10", *TINY.split())
    machine = Machine(protection, "as it is", tmp_path)
    assert culprit_in(folder, machine, "eba36e84..master", options, command, "out/ckpt.pt") == "dc81cb368"


def test_run_clm(protection, tmp_path, transformers_repo):
    folder = tmp_path / "project"
    write_files(folder / "model", MODEL)
    command = (
        *("python", "{source}/examples/pytorch/language-modeling/run_clm.py", "--output_dir", "out", "--do_train"),
        *("--config_name", "model", "--tokenizer_name", "model", "--train_file", "model/text.txt", "--block_size", 16),
        *("--gradient_accumulation_steps", 2, "--max_steps", 4, "--save_steps", 2, "--save_total_limit", 1),
        "--overwrite_output_dir",
    )
    options = ("--repo", transformers_repo, "--with", "evaluate", "--metric", "loss@4")
    machine = Machine(protection, "as it is", tmp_path)
    checkpoint = "out/checkpoint-*/model.safetensors"
    assert culprit_in(folder, machine, "baa765f81..1fb575fcf", options, command, checkpoint) == "6ba31a8a9"
