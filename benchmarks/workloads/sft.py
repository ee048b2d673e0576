"""The `sft` benchmark: fine-tuning a causal language model through the revision's own Trainer, with accumulation."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from . import compat, llama, sources, training
from .causal_text import Row, padded, uneven_rows
from .further_request import further_request
from .protocol import Answer, Request, Size, Unavailable

_ACCUMULATION = 2
_MODEL, _DATASET = "HuggingFaceTB/SmolLM2-135M", ("Salesforce/wikitext", "wikitext-2-raw-v1")
_EVAL_BATCHES = 4


@dataclass(frozen=True)
class _Shape:
    length: int
    batch: int
    steps: int
    learning_rate: float
    model: tuple[int, int, int] = (0, 0, 0)  # layers, width and heads, where no checkpoint says


_ON_A_CPU = _Shape(length=32, batch=4, steps=30, learning_rate=5e-3, model=(2, 32, 4))
_ON_A_GPU = _Shape(length=512, batch=16, steps=30, learning_rate=1e-4, model=(4, 2048, 16))
_FULL = _Shape(length=256, batch=4, steps=100, learning_rate=5e-5)


def run(request: Request) -> Answer:
    return training.measure(request, _training, always_counts=True)


def _training(request: Request) -> training.Training:
    shape = _FULL if request.size is Size.FULL else _ON_A_GPU if request.device.is_gpu else _ON_A_CPU
    steps = request.max_steps or shape.steps
    model, rows, eval_rows = (_real if request.size is Size.FULL else _generated)(request, shape, steps * _ACCUMULATION)
    checkpointing = further_request().parameters["checkpointing"] == "on"
    if checkpointing and request.device.is_xla and not hasattr(torch, "xla"):
        cause = f"the checkpointing of torch {torch.__version__} does not know XLA devices"
        raise Unavailable(cause, next_step="use --param checkpointing=off")
    if further_request().parameters["tuning"] == "lora":
        model = llama.with_lora(model, checkpointing)
    settings = {
        "max_steps": steps,
        "per_device_train_batch_size": shape.batch,
        "per_device_eval_batch_size": shape.batch,
        "gradient_accumulation_steps": _ACCUMULATION,
        "gradient_checkpointing": checkpointing,
        "learning_rate": shape.learning_rate,
        "max_grad_norm": compat.clipping_limit(request.device),
        "prediction_loss_only": True,
        "label_names": ["labels"],  # which some revisions cannot work out behind peft's wrapper
    }
    trainer, notes = compat.build_trainer(request, settings, model=model, train_dataset=padded(rows, shape.length))

    def evaluate() -> dict[str, float]:
        return {"eval_loss": trainer.evaluate(padded(eval_rows, shape.length))["eval_loss"]}

    return training.Training(trainer, notes, evaluate, sum(map(len, rows)) / len(rows))


def _generated(request: Request, shape: _Shape, batches: int) -> tuple[Any, list[Row], list[Row]]:
    sources.refuse_model_and_data(request)
    model = llama.small_llama(*shape.model, further_request().parameters["attention"])
    rows = uneven_rows(batches, shape.batch, shape.length, seed=1)
    return model, rows, uneven_rows(_EVAL_BATCHES, shape.batch, shape.length, seed=2)


def _real(request: Request, shape: _Shape, batches: int) -> tuple[Any, list[Row], list[Row]]:
    llama.require_sdpa()
    texts = sources.file_text(request.data) if request.data else sources.hub_text(*_DATASET)
    name = request.model or _MODEL
    folder = sources.model_folder(name, training.weight_patterns())
    compat.check_architecture(name, sources.model_type(folder), causal=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(str(folder))

    def rows(lines: list[str], count: int) -> list[Row]:
        """A line is a row. The text starts again if it runs out."""
        encoded = (tokenizer(line, truncation=True, max_length=shape.length)["input_ids"] for line in lines)
        usable = list(itertools.islice((row for row in encoded if len(row) > 1), count))
        if not usable:
            advice = "give --data more lines (the last twentieth is for evaluation)"
            raise Unavailable("the text has no line to train or to evaluate on", next_step=advice)
        return list(itertools.islice(itertools.cycle(usable), count))

    attention = further_request().parameters["attention"]
    model = transformers.AutoModelForCausalLM.from_pretrained(str(folder), attn_implementation=attention).float()
    model.config.use_cache = False
    return model, rows(texts[0], batches * shape.batch), rows(texts[1], _EVAL_BATCHES * shape.batch)
