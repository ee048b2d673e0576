"""`mlm --size tiny` and `large`: a BERT on generated text, with nothing left to the revision's random numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from transformers import BertConfig, BertForMaskedLM

from . import compat, sources
from .further_request import further_request
from .generated_text import VOCABULARY, sentences
from .mlm_recipe import Recipe
from .protocol import Request, Unavailable
from .seeded_weights import seed_weights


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
# On the fastest cards the host still sets that pace. This has the same tokens and kernels, and 16 times the arithmetic.
LARGE_SHAPE = replace(GPU_SHAPE, hidden=4096, heads=32, intermediate=16384, learning_rate=2.5e-5)
# One batch, and so one XLA compilation.
_EVAL_ROWS = 128


def recipe(request: Request) -> Recipe:
    sources.refuse_model_and_data(request)
    is_large = further_request().parameters.get("size") == "large"
    if is_large and not request.device.is_gpu:
        raise Unavailable("the large size would take hours on a CPU", next_step="use --device cuda, or --size tiny")
    shape = LARGE_SHAPE if is_large else GPU_SHAPE if request.device.is_gpu else CPU_SHAPE
    return Recipe(
        model=_model(shape),
        vocabulary=VOCABULARY,
        train_rows=sentences((request.max_steps or shape.steps) * shape.batch, shape.length, seed=1),
        eval_rows=sentences(_EVAL_ROWS, shape.length, seed=2),
        batch=shape.batch,
        eval_batch=_EVAL_ROWS,
        learning_rate=shape.learning_rate,
        max_grad_norm=compat.clipping_limit(request.device),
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
    seed_weights(model.named_parameters(), shape.hidden)
    return model
