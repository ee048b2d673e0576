"""The `mlm` benchmark: masked-language-model training through the revision's own Trainer."""

from __future__ import annotations

import contextlib
import math
import statistics
from typing import Any

import datasets
from transformers import TrainerCallback, default_data_collator

from trainbisect_probe.step_clock import StepClock
from trainbisect_probe.training import FirstBackward, FirstStep

from . import compat, devices, mlm_tiny
from .masking import masked
from .mlm_recipe import Recipe
from .protocol import Answer, Device, Precision, Request, Size, Unavailable

_XLA_CPU_CAVEAT = (
    "On xla-cpu the Trainer's XLA path runs, scaler included, but autocast does not apply and the arithmetic stays "
    "fp32. It shows whether loss scaling is on, not how fast half precision is."
)


def run(request: Request) -> Answer:
    if request.max_steps is not None and request.max_steps < 1:
        raise Unavailable(f"{request.max_steps} steps train nothing", next_step="give --max-steps 1 or more")
    notes = compat.accommodate(request)
    recipe = _recipe(request)
    notes += recipe.notes
    trainer = _trainer(request, recipe)

    first_step = FirstStep(trainer, stop=request.wants_only("loss_scale", "matmul_bits"))
    clock = StepClock(trainer)
    metrics: dict[str, float] = {}
    with contextlib.suppress(FirstBackward):
        metrics["train_loss"] = trainer.train().training_loss
    devices.check_placement(request.device, trainer.model)
    compat.check_precision(request, first_step.matmul_dtype)

    samples = {}
    if "train_loss" in metrics:
        rates = clock.steady_rates()
        samples["samples_per_second"] = rates
        metrics["samples_per_second"] = statistics.median(rates)
        if not clock.warmed_up and request.wants("samples_per_second"):
            notes.append("Too few steps to leave out all the warm-up: samples_per_second may be low.")
        metrics.update(_training_counters(request.device))
    if request.wants("eval_loss", "perplexity"):
        metrics.update(_evaluation(trainer, recipe))
    metrics.update(_precision_metrics(request.precision, first_step))

    facts = devices.facts(request.device)
    if first_step.matmul_dtype is not None:
        facts["matmul_dtype"] = first_step.matmul_dtype
    if request.device is Device.XLA_CPU and request.precision is not Precision.FP32 and first_step.matmul_bits == 32:
        notes.append(_XLA_CPU_CAVEAT)
    return Answer(metrics=metrics, samples=samples, facts=facts, notes=notes)


def _recipe(request: Request) -> Recipe:
    if request.size is Size.TINY:
        return mlm_tiny.recipe(request)
    # The Auto classes that it needs are slow to import.
    from . import mlm_full

    return mlm_full.recipe(request)


def _trainer(request: Request, recipe: Recipe) -> Any:
    settings = {
        "max_steps": len(recipe.train_rows) // recipe.batch,
        "per_device_train_batch_size": recipe.batch,
        "per_device_eval_batch_size": recipe.eval_batch,
        "learning_rate": recipe.learning_rate,
        "max_grad_norm": recipe.max_grad_norm,
        "prediction_loss_only": True,
    }
    train = _dataset(masked(recipe.train_rows, recipe.vocabulary, seed=3))
    trainer = compat.build_trainer(
        request, settings, model=recipe.model, train_dataset=train, data_collator=default_data_collator
    )
    if request.device.is_xla:
        trainer.add_callback(_RunLastStep())
    return trainer


class _RunLastStep(TrainerCallback):  # type: ignore[misc]
    """XLA runs a step when the next batch is fetched. Left pending, the last would be compiled anew, in two pieces."""

    def on_epoch_end(self, *_args: Any, **_kwargs: Any) -> None:
        devices.run_pending_graph()


def _dataset(columns: dict[str, Any]) -> Any:
    return datasets.Dataset.from_dict(columns)


def _training_counters(device: Device) -> dict[str, float]:
    """Read before evaluation, so that they are the same whether or not one was asked for."""
    counters: dict[str, float] = {}
    if device.is_xla:
        counters["compilations"] = devices.compilations()
    peak = devices.peak_gpu_memory(device) if device.is_gpu else None
    if peak is not None:
        counters["peak_gpu_memory_bytes"] = peak
    return counters


def _evaluation(trainer: Any, recipe: Recipe) -> dict[str, float]:
    loss = trainer.evaluate(_dataset(masked(recipe.eval_rows, recipe.vocabulary, seed=4)))["eval_loss"]
    try:
        return {"eval_loss": loss, "perplexity": math.exp(loss)}
    except OverflowError:
        return {"eval_loss": loss, "perplexity": math.inf}


def _precision_metrics(precision: Precision, first_step: FirstStep) -> dict[str, float]:
    seen = {
        "matmul_bits": first_step.matmul_bits,
        "loss_scale": first_step.loss_scale if precision is Precision.FP16 else None,
    }
    return {name: value for name, value in seen.items() if value is not None}
