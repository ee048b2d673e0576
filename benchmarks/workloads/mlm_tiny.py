"""`mlm --size tiny`: a small BERT on generated text, with nothing left to the revision's random numbers."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import BertConfig, BertForMaskedLM

from .generated_text import VOCABULARY, sentences
from .mlm_recipe import Recipe
from .protocol import Request, Unavailable


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    heads: int
    intermediate: int
    length: int
    batch: int
    steps: int
    learning_rate: float


# As little arithmetic as still learns, since most CPUs emulate bf16. It stops while the loss is still falling, where
# weaker training shows most.
CPU_SHAPE = Shape(layers=1, hidden=32, heads=2, intermediate=32, length=32, batch=16, steps=60, learning_rate=7e-3)
# A GPU would spend the CPU shape's time launching kernels, and autocast, which adds kernels, would look slower.
# This one is 2.5 TFLOP a step, so matmuls set the pace, and lost autocast shows as lost speed.
GPU_SHAPE = Shape(
    layers=4, hidden=1024, heads=16, intermediate=4096, length=128, batch=64, steps=40, learning_rate=1e-4
)
# One batch, and so one XLA compilation.
_EVAL_ROWS = 128
# Under a scaler, torch_xla 2.1's AdamW steps with the gradients as they were before clipping, so a revision that loses
# its scaler would seem to train better. This limit binds only on gradients that are still scaled.
_XLA_MAX_GRAD_NORM = 1000.0


def recipe(request: Request) -> Recipe:
    if request.model is not None or request.data is not None:
        raise Unavailable(
            "the tiny size has its own model and text", next_step="add --size full to use --model or --data"
        )
    shape = GPU_SHAPE if request.device.is_gpu else CPU_SHAPE
    return Recipe(
        model=_model(shape),
        vocabulary=VOCABULARY,
        train_rows=sentences((request.max_steps or shape.steps) * shape.batch, shape.length, seed=1),
        eval_rows=sentences(_EVAL_ROWS, shape.length, seed=2),
        batch=shape.batch,
        eval_batch=_EVAL_ROWS,
        learning_rate=shape.learning_rate,
        max_grad_norm=_XLA_MAX_GRAD_NORM if request.device.is_xla else 1.0,
    )


def _model(shape: Shape) -> Any:
    config = BertConfig(
        vocab_size=VOCABULARY.size,
        pad_token_id=VOCABULARY.padding,
        num_hidden_layers=shape.layers,
        hidden_size=shape.hidden,
        num_attention_heads=shape.heads,
        intermediate_size=shape.intermediate,
        max_position_embeddings=shape.length,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    model = BertForMaskedLM(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.dim() == 1:
                parameter.fill_(0.0 if name.endswith("bias") else 1.0)
                continue
            # Seeded by name, so the order in which a revision builds its modules does not matter.
            random = np.random.RandomState(zlib.crc32(name.encode()))
            # BERT's own 0.02 suits a width of 768; scaled to the width, a narrow model learns from the first step.
            deviation = config.initializer_range * (768 / shape.hidden) ** 0.5
            parameter.copy_(torch.from_numpy(random.normal(0.0, deviation, tuple(parameter.shape))))
    return model
