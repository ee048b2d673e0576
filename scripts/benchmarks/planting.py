"""Histories with a planted slowdown, for gate.py."""

import os
import subprocess
import sys
from pathlib import Path

from contestants import run
from speed import IDENTITY

TRAINER = "src/transformers/trainer.py"
# The thread's own CPU time sets the amount, so the share is the same on any machine, and no pause counts towards it.
EXTRA_WORK = """
_SQUARE, _worked_until = torch.ones(24, 24), []

def extra_work():
    now = time.thread_time()
    until = now + {share} * (now - (_worked_until or [now]).pop())
    while time.thread_time() < until:
        _SQUARE @ _SQUARE
    _worked_until.append(time.thread_time())
"""
IN_THE_TRAINER = """
_plain_step = Trainer.training_step
Trainer.training_step = lambda *arguments: extra_work() or _plain_step(*arguments)
"""
PLAIN_LOOP = """
import time
import torch
{extra_work}
torch.manual_seed(0)
torch.set_num_threads(1)
layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
model = torch.nn.Sequential(torch.nn.Embedding(100, 64), layer, torch.nn.Linear(64, 100))
optimizer = torch.optim.AdamW(model.parameters())
for tokens in torch.utils.data.DataLoader(torch.randint(100, (1600, 32)), batch_size=16, shuffle=True):
    loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    extra_work()
print("loss =", loss.item())
"""


def _extra_work(percent: float) -> str:
    """So that this many percent fewer steps fit into a second."""
    return EXTRA_WORK.format(share=100 / (100 - percent) - 1) if percent else "def extra_work(): pass\n"


def real_commits(repo: Path, before: str, count: int) -> list[str]:
    """Makes a clone of transformers, and returns its last commits before a day, oldest first."""
    if "TRANSFORMERS_REPO" not in os.environ:
        sys.exit("error: set TRANSFORMERS_REPO to a clone of transformers")
    run("git", "clone", "--quiet", "--shared", "--no-checkout", os.environ["TRANSFORMERS_REPO"], repo)
    wanted = ("--first-parent", "--reverse", f"--before={before}T00:00Z", f"--max-count={count}")
    return run("git", "rev-list", *wanted, "HEAD", cwd=repo).split()


def slower_trainers(repo: Path, percents: list[float]) -> None:
    """The tag `base`, and one such as `by6` for each slowdown."""
    (base,) = real_commits(repo, "2022-12-01", 1)
    run("git", "tag", "base", base, cwd=repo)
    for percent in percents:
        run("git", "tag", f"by{percent:g}", replay(repo, [base, base], percent, 1)[-1], cwd=repo)


def slower_loops(repo: Path, percents: list[float]) -> None:
    """With the same tags."""
    run("git", "init", "--quiet", repo)
    (repo / "requirements.txt").write_text("torch==2.0.1\nnumpy<2\n")  # later ones take twice as long to start
    for tag, percent in {"base": 0, **{f"by{each:g}": each for each in percents}}.items():
        (repo / "train.py").write_text(f"# {tag}" + PLAIN_LOOP.format(extra_work=_extra_work(percent)))
        run("git", "add", "--all", cwd=repo)
        run("git", *IDENTITY, "commit", "--quiet", "--message", "Edit the training", cwd=repo)
        run("git", "tag", tag, cwd=repo)


def replay(repo: Path, commits: list[str], percent: float, planted_at: int) -> list[str]:
    """Copies of these commits, the first apart, with a slower Trainer from one of them on. Returns all the ids."""
    stream = ""
    for number, commit in enumerate(commits[1:], start=1):
        tree, date = run("git", "show", "--no-patch", "--format=%T %ct", commit, cwd=repo).split()
        stream += f"commit refs/heads/planted\ncommitter Benchmark <benchmark@example.com> {date} +0000\n"
        stream += _data(f"Commit {number}") + f"from {commits[0]}\n" * (number == 1) + f'M 040000 {tree} ""\n'
        if percent and number >= planted_at:
            text = run("git", "show", f"{commit}:{TRAINER}", cwd=repo) + _extra_work(percent) + IN_THE_TRAINER
            stream += f"M 100644 inline {TRAINER}\n{_data(text)}"
    subprocess.run(["git", "fast-import", "--quiet", "--force"], input=stream.encode(), cwd=repo, check=True)
    return run("git", "rev-list", "--reverse", f"--max-count={len(commits)}", "planted", cwd=repo).split()


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
