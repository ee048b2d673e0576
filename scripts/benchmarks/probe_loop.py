"""A training loop whose steps take 20 ms, for probe.py. It prints the CPU time of all but its matrix products.

Those products are nearly all of a step and all of its noise. They also leave the caches as cold as a real model does.
"""

import statistics
import sys
import time
import zlib

import torch

STEPS, WARM_UP = 110, 10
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


def main(kind: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Model()
    optimizer = Optimizer(model.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("cpu", enabled=kind == "scaler")
    rows = torch.randint(9, (4 * STEPS, 8))
    batches = rows.split(4) if kind == "no_loader" else torch.utils.data.DataLoader(rows, 4, shuffle=True)
    marks, losses = [], []
    for batch in batches:
        loss = model(batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item())
        marks.append(time.thread_time() - ballast_seconds)
    rest = statistics.median(marks[step] - marks[step - 1] for step in range(WARM_UP, STEPS))
    print(f"rest_us = {rest * 1e6:.1f}\nchecksum = {zlib.crc32(repr(losses).encode())}")


main(sys.argv[1])
