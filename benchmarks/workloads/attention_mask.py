"""The `attention-mask` benchmark: a classifier's loss when one entry of its mask is neither 0 nor 1."""

from __future__ import annotations

import torch

from . import devices, ort_module, small_models
from .protocol import Answer, Request

# Models add (1 - mask) times a fill value to their scores. 3 is the first whole number that can overflow in doing so.
_STRAY_ENTRY = 3


def run(request: Request) -> Answer:
    model = small_models.build(request, "ForSequenceClassification")
    inputs = small_models.inputs(request)
    inputs["attention_mask"][0, 1] = _STRAY_ENTRY
    inputs["labels"] = torch.arange(small_models.BATCH, device=request.device.value) % 2
    facts = devices.facts(request.device)
    if request.runtime == "ort":
        model = ort_module.wrap(model, request.device)
    loss = model(**inputs)[0]
    loss.backward()
    if request.runtime == "ort":
        facts.update(ort_module.facts(loss))
    return Answer(metrics={"loss": loss.item()}, facts=facts)
