"""The `mlm` benchmark: masked-language-model training through the revision's own Trainer."""

from __future__ import annotations

import atexit
import dataclasses
import math
import os
import statistics
import sys
from typing import Any

import datasets
from transformers import TrainerCallback, default_data_collator

from trainbisect_probe.step_clock import StepClock
from trainbisect_probe.training import FirstBackward, FirstStep

from . import compat, devices, mlm_tiny
from .masking import masked
from .mlm_recipe import Recipe
from .protocol import Answer, Device, Precision, Request, Size, Unavailable

_XLA_CPU_IN_FP32 = (
    "On xla-cpu the Trainer's XLA path runs, scaler included, but the arithmetic stays fp32. "
    "It shows whether loss scaling is on, not how fast half precision is."
)
_XLA_CPU_EMULATES = "On xla-cpu half precision is emulated, so its speed says nothing about an accelerator's."


def run(request: Request) -> Answer:
    if request.max_steps is not None and request.max_steps < 1:
        raise Unavailable(f"{request.max_steps} steps train nothing", next_step="give --max-steps 1 or more")
    first_step_only = request.wants_only("loss_scale", "matmul_bits")
    recipe = _recipe(dataclasses.replace(request, max_steps=1) if first_step_only else request)
    trainer, notes = _trainer(request, recipe)
    notes += recipe.notes
    devices.check_placement(request.device, trainer.model)

    first_step = FirstStep(trainer, stop=first_step_only)
    clock = StepClock(trainer)
    trainer.add_callback(_Housekeeping(request, first_step))
    metrics: dict[str, float] = {}
    samples = {}
    try:
        metrics["train_loss"] = compat.train(request, trainer)
    except FirstBackward:
        compat.check_precision(request, first_step.matmul_dtype)
    else:
        samples["samples_per_second"] = clock.steady_rates()
        # The median, since a busy neighbour makes some steps much slower and none faster.
        metrics["samples_per_second"] = statistics.median(samples["samples_per_second"])
        if not clock.warmed_up and request.wants("samples_per_second"):
            notes.append("Too few steps to leave out all the warm-up: samples_per_second may be low.")
        metrics.update(_training_counters(request.device))
        if request.wants("eval_loss", "perplexity"):
            metrics.update(_evaluation(trainer, recipe))
    metrics.update(_precision_metrics(request.precision, first_step))
    devices.finish(request.device)
    if request.device.is_xla:
        atexit.register(_leave_without_teardown)

    facts = devices.facts(request.device)
    if first_step.matmul_dtype is not None:
        facts["matmul_dtype"] = first_step.matmul_dtype
    if request.device is Device.XLA_CPU and request.precision is not Precision.FP32:
        notes.append(_XLA_CPU_IN_FP32 if first_step.matmul_bits == 32 else _XLA_CPU_EMULATES)
    return Answer(metrics=metrics, samples=samples, facts=facts, notes=notes)


def _leave_without_teardown() -> None:
    """XLA's own threads cannot be waited for, and one that calls into Python while it shuts down aborts the process."""
    atexit.unregister(_leave_without_teardown)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


class _Housekeeping(TrainerCallback):  # type: ignore[misc]
    def __init__(self, request: Request, first_step: FirstStep) -> None:
        self._request = request
        self._first_step = first_step

    def on_step_end(self, _args: Any, state: Any, *_others: Any, **_named: Any) -> None:
        # Now rather than after hours of training in the wrong precision.
        if state.global_step == 1:
            compat.check_precision(self._request, self._first_step.matmul_dtype)

    def on_epoch_end(self, *_others: Any, **_named: Any) -> None:
        # XLA runs a step when the next batch is fetched. Left pending, the last would be compiled anew, in two pieces.
        if self._request.device.is_xla:
            devices.run_pending_graph()


def _recipe(request: Request) -> Recipe:
    if request.size is Size.TINY:
        return mlm_tiny.recipe(request)
    # The Auto classes that it needs are slow to import.
    from . import mlm_full

    return mlm_full.recipe(request)


def _trainer(request: Request, recipe: Recipe) -> tuple[Any, list[str]]:
    settings = {
        "max_steps": len(recipe.train_rows) // recipe.batch,
        "per_device_train_batch_size": recipe.batch,
        "per_device_eval_batch_size": recipe.eval_batch,
        "learning_rate": recipe.learning_rate,
        "max_grad_norm": recipe.max_grad_norm,
        "prediction_loss_only": True,
    }
    train = _dataset(masked(recipe.train_rows, recipe.vocabulary, seed=3))
    return compat.build_trainer(
        request, settings, model=recipe.model, train_dataset=train, data_collator=default_data_collator
    )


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
