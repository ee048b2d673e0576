"""The `mlm` benchmark: masked-language-model training through the revision's own Trainer."""

from __future__ import annotations

import math
from typing import Any

import datasets
from transformers import default_data_collator

from . import compat, mlm_tiny, training
from .masking import masked
from .mlm_recipe import Recipe
from .protocol import Answer, Request, Size


def run(request: Request) -> Answer:
    return training.measure(request, _training, always_counts=False)


def _recipe(request: Request) -> Recipe:
    if request.size is Size.TINY:
        return mlm_tiny.recipe(request)
    # The Auto classes that it needs are slow to import.
    from . import mlm_full

    return mlm_full.recipe(request)


def _training(request: Request) -> training.Training:
    recipe = _recipe(request)
    settings = {
        "max_steps": len(recipe.train_rows) // recipe.batch,
        "per_device_train_batch_size": recipe.batch,
        "per_device_eval_batch_size": recipe.eval_batch,
        "learning_rate": recipe.learning_rate,
        "max_grad_norm": recipe.max_grad_norm,
        "prediction_loss_only": True,
    }
    train = _dataset(masked(recipe.train_rows, recipe.vocabulary, seed=3))
    trainer, notes = compat.build_trainer(
        request, settings, model=recipe.model, train_dataset=train, data_collator=default_data_collator
    )
    return training.Training(trainer, [*notes, *recipe.notes], lambda: _evaluation(trainer, recipe))


def _dataset(columns: dict[str, Any]) -> Any:
    return datasets.Dataset.from_dict(columns)


def _evaluation(trainer: Any, recipe: Recipe) -> dict[str, float]:
    loss = trainer.evaluate(_dataset(masked(recipe.eval_rows, recipe.vocabulary, seed=4)))["eval_loss"]
    try:
        return {"eval_loss": loss, "perplexity": math.exp(loss)}
    except OverflowError:
        return {"eval_loss": loss, "perplexity": math.inf}
