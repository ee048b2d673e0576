"""For probe.py: two copies of one process take turns at training steps of 20 ms, and the probe runs in one of them.

Their CPU time is compared without the matrix products, which are nearly all of a step and of its noise. Those are
there to leave the caches as cold as a real model does.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch

from trainbisect_probe import watch

WARM_UP = 10
STEP_SECONDS = 0.02
SQUARE = torch.rand(256, 256)
LARGE = torch.zeros(2**21)
ballast_seconds = 0.0


def ballast() -> None:
    """A third of a step: there is one in the forward pass, in the backward pass and in the optimizer."""
    global ballast_seconds
    start = time.thread_time()
    LARGE.add_(1)
    while time.thread_time() - start < STEP_SECONDS / 3:
        SQUARE @ SQUARE
    ballast_seconds += time.thread_time() - start


class Heavy(torch.autograd.Function):
    @staticmethod
    def forward(context, hidden):
        ballast()
        return hidden.clone()

    @staticmethod
    def backward(context, gradient):
        ballast()
        return gradient


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.dropout = torch.nn.Embedding(9, 4), torch.nn.Dropout(0.1)

    def forward(self, input_ids):
        return Heavy.apply(self.dropout(self.embed(input_ids))).pow(2).mean()


class Optimizer(torch.optim.SGD):
    def step(self) -> None:
        super().step()
        ballast()


def train(kind: str, steps: int, my_turn: int, their_turn: int) -> tuple[list[float], list[float]]:
    """The time of each step, and its loss. The two pipes make the processes take turns."""
    torch.manual_seed(0)
    model = Model()
    optimizer = Optimizer(model.parameters(), lr=0.001)
    scaler = torch.amp.GradScaler("cpu", enabled=kind == "scaler")
    rows = torch.randint(9, (4 * steps, 8))
    batches = iter(rows.split(4) if kind == "no_loader" else torch.utils.data.DataLoader(rows, 4, shuffle=True))
    seconds, losses = [], []
    for _ in range(steps):
        os.read(my_turn, 1)
        start = time.thread_time() - ballast_seconds
        loss = model(next(batches))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.thread_time() - ballast_seconds - start)
        os.write(their_turn, b".")
    return seconds[WARM_UP:], losses


def main(kind: str, steps: int) -> None:
    torch.set_num_threads(1)
    Optimizer(Model().parameters(), lr=0)  # it imports much, which both processes should share
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    turns = (os.pipe(), os.pipe())
    answers = [Path(os.environ["TRAINBISECT_TMP"], name) for name in ("plain.json", "probed.json")]
    os.write(turns[0][1], b".")
    # Both are forked, so that they differ in nothing but the probe.
    for side, answer in enumerate(answers):
        if os.fork() == 0:
            os.close(turns[side][1])  # so that it does not wait for the other one, if that fails
            if side:
                os.environ["TRAINBISECT_PROBE"] = os.environ["PROBE_REQUEST"]
                watch.start()
            answer.write_text(json.dumps(train(kind, WARM_UP + steps, turns[side][0], turns[1 - side][1])))
            return
    for _, writing in turns:
        os.close(writing)
    for _ in answers:
        os.wait()
    (plain, plain_losses), (probed, probed_losses) = (json.loads(answer.read_text()) for answer in answers)
    added = statistics.median(ours - theirs for ours, theirs in zip(probed, plain, strict=True))
    print(f"added_us = {added * 1e6:.1f}\nsame_losses = {int(probed_losses == plain_losses)}")


main(sys.argv[1], int(sys.argv[2]))
