"""The revision's own model classes, with weights and inputs that owe nothing to its random numbers."""

from __future__ import annotations

import importlib
import zlib
from typing import Any

import numpy as np
import torch

from .architectures import ARCHITECTURES, PADDING, VOCABULARY
from .legacy import restore_removed_names
from .protocol import Precision, Request, Unavailable

DTYPES = {Precision.FP32: torch.float32, Precision.FP16: torch.float16, Precision.BF16: torch.bfloat16}
BATCH = 2
# Longer than DeBERTa's eight position buckets, so that the logarithmic ones are used.
LENGTH = 16
_PADDED = 4
_AUDIO_SAMPLES = 276  # which the convolutions turn into LENGTH frames
# Weight normalisation has two implementations in torch, and they name the same parameters differently.
_RENAMED = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}


def seeded(name: str, shape: tuple[int, ...]) -> Any:
    """Standard normal values. Seeded by name, so the order in which a revision builds its modules does not matter."""
    return torch.tensor(np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape).tolist())


def build(request: Request, head: str = "Model") -> Any:
    """In fp32 on the request's device, in training mode and without dropout."""
    architecture = ARCHITECTURES[str(request.model)]
    model_class = _exported(architecture.prefix + head)
    config = _exported(architecture.prefix + "Config")(**architecture.settings)
    for name, value in list(vars(config).items()):
        if "drop" in name and isinstance(value, float):
            setattr(config, name, 0.0)
    model = model_class(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(_weights(name, tuple(parameter.shape)))
    return model.to(request.device.value).train()


def inputs(request: Request, dtype: Any = torch.float32) -> dict[str, Any]:
    """One batch. In a batch of text, the last row ends in padding."""
    architecture = ARCHITECTURES[str(request.model)]
    if architecture.hears_audio:
        return {"input_values": seeded("audio", (BATCH, _AUDIO_SAMPLES)).to(request.device.value, dtype)}
    # The first few ids are special tokens in one model or another.
    tokens = torch.tensor(np.random.RandomState(0).randint(8, VOCABULARY, (BATCH, LENGTH)).tolist())
    batch = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    if architecture.has_decoder_inputs:
        batch["decoder_input_ids"] = tokens.flip(1)
    batch["input_ids"][-1, -_PADDED:] = PADDING
    batch["attention_mask"][-1, -_PADDED:] = 0
    return {name: tensor.to(request.device.value) for name, tensor in batch.items()}


def _exported(name: str) -> Any:
    restore_removed_names()
    transformers = importlib.import_module("transformers")
    if not transformers.is_torch_available():
        raise Unavailable(
            f"transformers {transformers.__version__} does not accept torch {torch.__version__}",
            next_step="choose a later torch with --with or --python, or keep to earlier revisions",
        )
    # Not hasattr, which imports the model and would take an AttributeError in its code for its absence.
    if name not in dir(transformers):
        raise Unavailable(
            f"transformers {transformers.__version__} has no {name}",
            next_step="name another model with --model, or keep to revisions that have this one",
        )
    return getattr(transformers, name)


def _weights(name: str, shape: tuple[int, ...]) -> Any:
    for new, old in _RENAMED.items():
        name = name.replace(new, old)
    values = seeded(name, shape)
    if len(shape) > 1:
        # Keeps activations near 1. With the usual 0.02, attention in so narrow a model is uniform, and tests nothing.
        return values * (values.numel() / shape[0]) ** -0.5
    return values * 0.1 + (0.0 if name.endswith("bias") else 1.0)
