"""The `invariants` benchmark: pairs of trainings that must end with the same weights, in any version.

A gap is the distance between the two updates, as a share of the plain one's size. It needs no baseline: a revision
that opens a gap has broken something, and one that closes it has fixed it.
"""

from __future__ import annotations

import math
import multiprocessing
import os
import sys
import traceback
from dataclasses import dataclass
from typing import Any, Callable

import torch

from . import compat, devices, ending, llama
from .causal_text import padded, uneven_rows
from .further_request import further_request
from .protocol import Answer, Device, Request, Unavailable, summary

_STEPS, _BATCH, _LENGTH = 4, 8, 32
_MODEL = (2, 32, 4)  # layers, width and heads
_ROUNDING = 1e-4  # sums taken in another order differ by less
_RANK_SECONDS = 300
_HALVES: dict[str, Any] = {"per_device_train_batch_size": _BATCH // 2}


@dataclass(frozen=True)
class _Outcome:
    update: Any
    loss: float


def run(request: Request) -> Answer:
    llama.require_sdpa()
    pairs = _Pairs(request)
    # The ranks come first: they are forked, and must not inherit a Trainer's idea that it is alone.
    gaps: dict[str, Callable[[], float]] = {"two_ranks_gap": pairs.two_ranks} if request.device is Device.CPU else {}
    gaps.update(
        accumulation_gap=lambda: _gap(pairs.accumulated(), pairs.plain()),
        accumulated_loss_gap=lambda: _rounded(abs(pairs.accumulated().loss / pairs.plain().loss - 1)),
        checkpointing_gap=lambda: _gap(pairs.train(gradient_checkpointing=True), pairs.plain()),
        resume_gap=pairs.resumed,
        padding_gap=pairs.padding,
        attention_gap=lambda: _gap(pairs.train(attention="sdpa"), pairs.plain()),
    )
    if request.device.is_xla:  # which torch's checkpointing does not know
        del gaps["checkpointing_gap"]
    metrics, notes, failed, further = {}, [], [], further_request()
    for name in filter(further.names if further.watched and further.named else request.wants, gaps):
        try:
            metrics[name] = gaps[name]()
        except Unavailable:
            raise
        except Exception as error:
            pairs.plain()  # If even this fails, so does the run. Otherwise one broken feature must not hide the rest.
            traceback.print_exc()
            metrics[name] = math.inf
            failed.append(name)
            notes.append(f"{name} is infinite where that training fails: {summary(error).partition('. ')[0]}")
    ending.finish(request.device)
    facts = {**devices.facts(request.device), **({"failed_metrics": " ".join(failed)} if failed else {})}
    return Answer(metrics=metrics, facts=facts, notes=notes)


class _Pairs:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._rows = uneven_rows(2 * _STEPS, _BATCH // 2, _LENGTH, seed=1)
        self._kept: dict[str, _Outcome] = {}

    def train(self, rows: Any = None, attention: str = "eager", resume: str | None = None, **changes: Any) -> _Outcome:
        # SGD with no clipping, since Adam and clipping both hide a gradient of the wrong size.
        usual = {"max_steps": _STEPS, "per_device_train_batch_size": _BATCH, "optim": "sgd", "max_grad_norm": 0.0}
        model = llama.small_llama(*_MODEL, attention)
        start = _weights(model)
        settings = {**usual, "learning_rate": 0.05, **changes}
        data = rows or padded(self._rows, _LENGTH)
        trainer, _ = compat.build_trainer(self._request, settings, model=model, train_dataset=data)
        loss = trainer.train(resume_from_checkpoint=resume).training_loss
        in_effect = model.config._attn_implementation, bool(model.is_gradient_checkpointing)
        if in_effect != (attention, settings.get("gradient_checkpointing", False)):  # or the gap would be 0 for nothing
            raise RuntimeError(f"it trained with {in_effect[0]} attention, and checkpointing set to {in_effect[1]}")
        return _Outcome(_weights(trainer.model) - start, float(loss))

    def plain(self) -> _Outcome:
        return self._once("plain")

    def accumulated(self) -> _Outcome:
        return self._once("accumulated", gradient_accumulation_steps=2, **_HALVES)

    def resumed(self) -> float:
        """With AdamW, so that the optimizer has a state to restore."""
        # The checkpoint is this run's own. From 2.6, torch would refuse the random states that old revisions put in it.
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
        adam: dict[str, Any] = {"optim": "adamw_torch", "learning_rate": 1e-3}
        whole = self.train(save_strategy="steps", save_steps=_STEPS // 2, **adam)
        return _gap(self.train(resume=str(self._request.tmp / "output" / f"checkpoint-{_STEPS // 2}"), **adam), whole)

    def padding(self) -> float:
        """On the left too, where only the mask hides it. Rotary positions are relative, so the shift is harmless."""
        rows = [row[: _LENGTH // 2] for row in self._rows if len(row) >= _LENGTH // 2] * 2
        bare = self.train(padded(rows, _LENGTH // 2), "sdpa")
        return max(_gap(self.train(padded(rows, _LENGTH, on_the_left), "sdpa"), bare) for on_the_left in (False, True))

    def two_ranks(self) -> float:
        ranks = [multiprocessing.get_context("fork").Process(target=self._as_rank, args=(n,)) for n in range(2)]
        for each in ranks:
            each.start()
        for each in ranks:
            each.join(_RANK_SECONDS)
            each.kill()
        files = [self._request.tmp / f"rank-{rank}" for rank in range(2)]
        if not all(file.exists() for file in files):
            raise RuntimeError(f"the ranks ended with {ranks[0].exitcode} and {ranks[1].exitcode}")
        return max(_gap(_Outcome(*torch.load(file)), self.plain()) for file in files)

    def _as_rank(self, rank: int) -> None:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
        # They meet through a file. The address is only there for accelerate, which insists on one.
        os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo")
        meeting = (self._request.tmp / "ranks").as_uri()
        torch.distributed.init_process_group("gloo", init_method=meeting, rank=rank, world_size=2)
        outcome = self.train(ddp_backend="gloo", **_HALVES)
        torch.save((outcome.update, outcome.loss), self._request.tmp / f"rank-{rank}")

    def _once(self, name: str, **changes: Any) -> _Outcome:
        if name not in self._kept:
            self._kept[name] = self.train(**changes)
        return self._kept[name]


def _weights(model: Any) -> Any:
    return torch.cat([each.detach().cpu().double().flatten() for _, each in sorted(model.named_parameters())])


def _gap(outcome: _Outcome, reference: _Outcome) -> float:
    return _rounded(float((outcome.update - reference.update).norm() / reference.update.norm()))


def _rounded(gap: float) -> float:
    return 0.0 if gap < _ROUNDING else float(f"{gap:.3g}")
