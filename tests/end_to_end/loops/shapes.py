"""Loops of many shapes. Each goes on for ever, and prints what its third step's loss ought to be read as."""

from typing import NamedTuple

SCRIPT = """
import itertools, threading, queue, accelerate, torch, torch.utils.checkpoint
from torch.utils.data import DataLoader

torch.manual_seed(0)
rows = torch.randn(48, 4)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(0.1), torch.nn.Linear(4, 1))
optimizer = torch.optim.AdamW(model.parameters())
loss_of = lambda batch: model(batch).pow(2).mean()

def for_ever(loader):
    while True:
        yield from loader

def expect(step, *losses):
    print("last =", step)
    if step == 3:
        print("expected =", repr(sum(loss.item() for loss in losses)))

def train(batches, loss_of=loss_of, then=lambda step: None):
    for step, batch in enumerate(batches, 1):
        loss = loss_of(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        expect(step, loss)
        then(step)

import toy
exec(toy.LOOP)
"""


class Shape(NamedTuple):
    loop: str
    batch_size: int | None
    tokens: int = 0  # in each sample
    loss_scale: float = 1


SHAPES = {
    "a scheduler and an evaluation after each step": Shape(
        """
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
def then(step):
    scheduler.step()
    for batch in DataLoader(rows, 16):
        with torch.no_grad():
            model(batch)
train(for_ever(DataLoader(rows, 6)), then=then)
""",
        6,
    ),
    "an evaluation between two uses of one batch": Shape(
        """
each = for_ever(DataLoader(rows, 3))
first = next(each)
train(itertools.chain([first, first], each), then=lambda step: step == 1 and list(DataLoader(rows, 2)))
""",
        3,
    ),
    "workers that prefetch": Shape("train(for_ever(DataLoader(rows, 3, num_workers=1, prefetch_factor=4)))", 3),
    "a thread that prefetches and never ends": Shape(
        """
ready = queue.Queue(3)
threading.Thread(target=lambda: [ready.put(batch) for batch in for_ever(DataLoader(rows, 2))]).start()
def batches():
    while True:
        while not ready.full():
            pass
        yield ready.get()
train(batches())
""",
        2,
    ),
    "batches that were all fetched first": Shape("train(for_ever(list(DataLoader(rows, 4))))", 4),
    "samples that are packed into one row": Shape(
        "train(for_ever(DataLoader(rows, 6, collate_fn=lambda each: torch.stack(each)[None])))", 6
    ),
    "two batches to one backward pass": Shape(
        "each = for_ever(DataLoader(rows, 2))\ntrain(zip(each, each), lambda two: sum(map(loss_of, two)))", 4
    ),
    "accelerate with accumulation": Shape(
        """
accelerator = accelerate.Accelerator(gradient_accumulation_steps=2, cpu=True)
model, optimizer, loader = accelerator.prepare(model, optimizer, DataLoader(rows, 4))
losses = []
for count, batch in enumerate(for_ever(loader), 1):
    with accelerator.accumulate(model):
        losses.append(loss_of(batch))
        accelerator.backward(losses[-1])
        optimizer.step()
        optimizer.zero_grad()
    if count % 2 == 0:
        expect(count // 2, losses[-2] / 2, losses[-1] / 2)
""",
        8,
    ),
    "a scaler that skips the third step": Shape(
        """
scaler = torch.amp.GradScaler("cpu", init_scale=1024.0)
for step, batch in enumerate(for_ever(DataLoader(rows, 4)), 1):
    loss = loss_of(batch)
    scaler.scale(loss).backward()
    if step in (2, 3):
        model[0].bias.grad.fill_(float("inf"))
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    expect(step, loss)
""",
        4,
        loss_scale=1024,
    ),
    "a scaler that is disabled": Shape(
        """
scaler = torch.cuda.amp.GradScaler(enabled=False)
for step, batch in enumerate(for_ever(DataLoader(rows, 4)), 1):
    loss = loss_of(batch)
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    expect(step, loss)
""",
        4,
    ),
    "a closure that is called many times": Shape(
        """
optimizer = torch.optim.LBFGS(model.parameters(), lr=0.01, max_iter=3)
for step, batch in enumerate(for_ever(DataLoader(rows, 4)), 1):
    def closure():
        optimizer.zero_grad()
        with torch.no_grad():
            model[0].weight.clamp_(-1, 1)
        loss = loss_of(batch)
        loss.backward()
        return loss
    expect(step, optimizer.step(closure))
""",
        4,
    ),
    "a GAN": Shape(
        """
generator = torch.nn.Linear(4, 4)
other = torch.optim.SGD(generator.parameters(), lr=0.1)
for step, batch in enumerate(for_ever(DataLoader(rows, 4)), 1):
    real, fake = loss_of(batch), -loss_of(generator(batch).detach())
    real.backward()
    fake.backward()
    optimizer.step()
    fooled = loss_of(generator(batch))
    fooled.backward()
    other.step()
    expect(step, real, fake, fooled)
""",
        4,
    ),
    "a backward pass inside another": Shape(
        """
again = lambda batch: torch.utils.checkpoint.checkpoint(loss_of, batch.requires_grad_(), use_reentrant=True)
train((torch.randn(5, 4) for _ in itertools.count()), lambda batch: again(batch) + loss_of(batch))
""",
        5,
    ),
    "tokens and no loader": Shape(
        """
model.insert(0, torch.nn.Embedding(9, 4))
def then(step):
    with torch.no_grad():
        model(torch.randint(9, (50, 7)))
train((torch.randint(9, (3, 7)) for _ in itertools.count()), then=then)
""",
        3,
        tokens=7,
    ),
    "a compiled model and no loader": Shape(
        "model = torch.compile(model, backend='eager')\ntrain(torch.randn(5, 4) for _ in itertools.count())", 5
    ),
    "a model whose first dimension is the sequence": Shape(
        """
model = torch.nn.GRU(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
train(itertools.repeat(torch.randn(9, 2, 4)), lambda batch: model(batch)[0].mean())
""",
        None,
    ),
    "no model": Shape("train(itertools.count(), lambda _: model[0].weight.pow(2).sum())", None),
    "a loop that catches everything and saves at its end": Shape(
        """
while True:
    try:
        train(for_ever(DataLoader(rows, 4)))
    except BaseException:
        pass
    finally:
        torch.save(model.state_dict(), "best.pt")
""",
        4,
    ),
    "a forked process": Shape(
        """
child = torch.multiprocessing.get_context("fork").Process(target=train, args=(list(DataLoader(rows, 6)),))
child.start()
child.join()
""",
        6,
    ),
}
