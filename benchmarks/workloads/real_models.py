"""The `real-models` benchmark: steps of a popular architecture at its real size, through the revision's Trainer."""

from __future__ import annotations

import importlib
from typing import Any

import torch
import transformers

from . import compat, devices, llama, real_sizes
from .further_request import further_request
from .protocol import Answer, Precision, Request

_STEPS = 3
_RANK = 8
_FIRST_WORD, _WORDS = 1000, 1000  # ids that are ordinary in every vocabulary


def run(request: Request) -> Answer:
    llama.require_sdpa()
    parameters = further_request().parameters
    architecture = real_sizes.architecture(request.model or "llama")
    # A scaler needs weights in fp32. With bf16 people keep the weights in it too, unless the model is small.
    is_in_bf16 = request.precision is Precision.BF16 and not architecture.is_small
    torch.set_default_dtype(torch.bfloat16 if is_in_bf16 else torch.float32)
    with torch.device("cuda"):
        model = getattr(transformers, architecture.model_class)(architecture.config)
    torch.set_default_dtype(torch.float32)
    if parameters["tuning"] == "lora":
        peft = importlib.import_module("peft")
        model = peft.get_peft_model(model, peft.LoraConfig(r=_RANK, target_modules=list(architecture.tuned)))
    settings = {
        "max_steps": _STEPS,
        "per_device_train_batch_size": architecture.batch,
        "remove_unused_columns": False,
        "label_names": ["labels"],  # which some revisions cannot work out behind peft's wrapper
    }
    rows = [_row(architecture, parameters["padding"] == "on" and at % 2 == 1) for at in range(architecture.batch)]
    trainer, notes = compat.build_trainer(request, settings, model=model, train_dataset=rows * _STEPS)
    compat.train(request, trainer)
    peak = {"peak_gpu_memory_bytes": devices.peak_gpu_memory(request.device) or 0}
    return Answer(metrics=peak, facts=devices.facts(request.device), notes=notes)


def _row(architecture: real_sizes.Architecture, is_padded: bool) -> dict[str, Any]:
    places = torch.arange(architecture.length)
    ids = _FIRST_WORD + places % _WORDS
    is_text = places < architecture.length * (3 if is_padded else 4) // 4
    row = {"input_ids": ids, "attention_mask": is_text.long(), "labels": ids.masked_fill(~is_text, -100)}
    return architecture.with_image(row) if architecture.with_image else row
