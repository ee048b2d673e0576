"""Times a Trainer's run and reads its loss, its precision and its counters. `mlm` and `sft` share this."""

from __future__ import annotations

import dataclasses
import statistics
from typing import Any, Callable, Mapping

from transformers import TrainerCallback

from trainbisect_probe.counts import names
from trainbisect_probe.step_clock import StepClock
from trainbisect_probe.training import FirstBackward, FirstStep

from . import compat, devices, ending
from .further_request import further_request
from .protocol import Answer, Device, Precision, Request, Unavailable

_XLA_CPU_IN_FP32 = (
    "On xla-cpu the Trainer's XLA path runs, scaler included, but the arithmetic stays fp32. "
    "It shows whether loss scaling is on, not how fast half precision is."
)
_XLA_CPU_EMULATES = "On xla-cpu half precision is emulated, so its speed says nothing about an accelerator's."
_OF_THE_FIRST_STEP = ("loss_scale", "matmul_bits")
_COUNTS = (*names.OF_A_STEP, names.GRAPH_BREAKS)
_STEPS_TO_COUNT = 3  # the second is counted, and the last ends the training


@dataclasses.dataclass(frozen=True)
class Training:
    trainer: Any
    notes: list[str]
    evaluate: Callable[[], Mapping[str, float]]
    tokens_per_sample: float | None = None  # without padding


def measure(request: Request, prepare: Callable[[Request], Training], always_counts: bool) -> Answer:
    """`prepare` makes a new model and Trainer each time, since counting would slow the timed steps."""
    if request.max_steps is not None and request.max_steps < 1:
        raise Unavailable(f"{request.max_steps} steps train nothing", next_step="give --max-steps 1 or more")
    answer = Answer() if request.wants_only(*_COUNTS) else _trained(request, prepare)
    metrics, further = dict(answer.metrics), further_request()
    short = dataclasses.replace(request, max_steps=_STEPS_TO_COUNT)
    wanted = request.wants(*names.OF_A_STEP) if always_counts else further.names(*names.OF_A_STEP)
    if wanted and not (request.device.is_xla or further.watched):
        metrics.update(_counts(short, prepare(short).trainer))
    if further.names(names.GRAPH_BREAKS) and not further.watched:
        metrics[names.GRAPH_BREAKS] = _graph_breaks(prepare(short).trainer)
    ending.finish(request.device)
    return dataclasses.replace(answer, metrics=metrics, facts={**devices.facts(request.device), **answer.facts})


def weight_patterns() -> list[str]:
    """The files that a model's folder needs. On --device meta no weights are read, so none are downloaded."""
    return ["config.json"] if further_request().parameters.get("device") == "meta" else compat.weight_patterns()


def _counts(request: Request, trainer: Any) -> dict[str, int]:
    from trainbisect_probe.counts.step import counting  # which needs torch 2.1

    with counting() as counts:
        compat.train(request, trainer)
    return counts


def _graph_breaks(trainer: Any) -> int:
    from trainbisect_probe.counts.compilation import graph_breaks

    return graph_breaks(trainer.model.train(), **trainer._prepare_inputs(next(iter(trainer.get_train_dataloader()))))


def _trained(request: Request, prepare: Callable[[Request], Training]) -> Answer:
    first_step_only = request.wants_only(*_OF_THE_FIRST_STEP, *_COUNTS)
    training = prepare(dataclasses.replace(request, max_steps=1) if first_step_only else request)
    trainer, notes = training.trainer, list(training.notes)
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
        if training.tokens_per_sample is not None:
            samples["tokens_per_second"] = [rate * training.tokens_per_sample for rate in clock.steady_rates()]
        # All the work over all the time, so that a rare pause counts for as much as it costs.
        metrics.update({name: statistics.harmonic_mean(rates) for name, rates in samples.items()})
        if not clock.warmed_up and request.wants(*samples):
            notes.append("Too few steps to leave out all the warm-up: samples_per_second may be low.")
        metrics.update(_training_counters(request.device))
        if request.wants("eval_loss", "perplexity"):
            metrics.update(training.evaluate())
    metrics.update(_precision_metrics(request.precision, first_step))
    facts = {} if first_step.matmul_dtype is None else {"matmul_dtype": first_step.matmul_dtype}
    if request.device is Device.XLA_CPU and request.precision is not Precision.FP32:
        notes.append(_XLA_CPU_IN_FP32 if first_step.matmul_bits == 32 else _XLA_CPU_EMULATES)
    return Answer(metrics=metrics, samples=samples, facts=facts, notes=notes)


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


def _training_counters(device: Device) -> dict[str, float]:
    """Read before evaluation, so that they are the same whether or not one was asked for."""
    counters: dict[str, float] = {}
    if device.is_xla:
        counters["compilations"] = devices.compilations()
    peak = devices.peak_gpu_memory(device) if device.is_gpu else None
    if peak is not None:
        counters["peak_gpu_memory_bytes"] = peak
    return counters


def _precision_metrics(precision: Precision, first_step: FirstStep) -> dict[str, float]:
    seen = {
        "matmul_bits": first_step.matmul_bits,
        "loss_scale": first_step.loss_scale if precision is Precision.FP16 else None,
    }
    return {name: value for name, value in seen.items() if value is not None}
