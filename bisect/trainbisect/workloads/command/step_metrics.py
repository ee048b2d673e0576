"""The metrics that come from watching a training loop's steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbisect.values.measurement import (
    BATCH_SIZE,
    MEAN_LOSS,
    NAN_STEP,
    SAMPLE_RATE,
    STEP_SECONDS,
    Measurement,
    Observation,
)
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.command.pace import BatchSource, Timing
from trainbisect.workloads.command.training_run import TrainingRun, mean

TOKEN_RATE = "tokens_per_second"
LOSS_SCALE = "loss_scale"
_TRAINERS_RATES = ("train_samples_per_second", "train_steps_per_second", "train_tokens_per_second")

# Where each metric comes from, in the words that a user is shown.
FROM_STEPS = "the steps of the training loop"
_FROM_OPTIMIZER = "the time between optimizer steps"
_FROM_GRADIENT = "the first backward pass"
_FROM_BATCHES = {
    BatchSource.LOADER: "the DataLoader's batches and the optimizer steps",
    BatchSource.MODEL: "the model's inputs and the optimizer steps",
    BatchSource.ARGUMENTS: "the Trainer's arguments and its steps",
}
HOOKS = frozenset({FROM_STEPS, _FROM_OPTIMIZER, _FROM_GRADIENT, *_FROM_BATCHES.values()})


def with_step_metrics(
    measurement: Measurement, training: TrainingRun, requested: Sequence[str], prints_a_loss: bool
) -> Measurement:
    """Add what the probe saw, unless the script itself prints a metric of that name."""
    metrics = dict(measurement.metrics)
    for name, seen in (_speeds(training) | _losses(training, requested, prints_a_loss)).items():
        metrics.setdefault(name, seen)
    unread = {name: why for name, why in measurement.unread.items() if name not in metrics}
    facts, notes = dict(measurement.facts), list(measurement.notes)
    if batch_size := training.pace.batch_size:
        facts[BATCH_SIZE] = str(batch_size)
    elif training.pace.stretches and SAMPLE_RATE not in metrics:
        unread[SAMPLE_RATE] = f"{_why_unseen(training)}; use {STEP_SECONDS}"
        notes.append(f"Speed is given as {STEP_SECONDS}: {_why_unseen(training)}.")
    if training.broken_steps:
        facts[NAN_STEP] = str(training.broken_steps[0])
        hidden = " The Trainer hides that in its logs, so a logged loss that covers such a step counts as NaN."
        notes.append(f"In some runs the loss is not finite at step {facts[NAN_STEP]}.{hidden * training.by_trainer}")
    measurement = replace(measurement, metrics=metrics, unread=unread, facts=facts, notes=tuple(notes))
    stopped_after = training.steps if training.stopped else None
    return replace(measurement, stopped_after=stopped_after, planned_steps=training.planned_steps)


def caveats(wanted: Sequence[str], training: TrainingRun, is_cut: bool) -> Iterator[str]:
    if not training.pace.warmed_up:
        for name in (each for each in (SAMPLE_RATE, TOKEN_RATE, STEP_SECONDS) if each in wanted):
            yield f"Too few steps to leave out all the warm-up: {name} may show less speed than there is."
    if is_cut:
        return
    if training.stopped and not training.by_trainer:
        yield f"The script was ended after step {training.last_step}, so nothing that it would print later was read."
    elif training.stopped and (not wanted or set(wanted) & set(_TRAINERS_RATES)):
        yield f"The Trainer's own rates count the steps that --stop-after-steps left out; {SAMPLE_RATE} does not."


def faults(events: ProbeEvents) -> list[str]:
    return [f"The training loop could not be followed: {each['error']}" for each in events.of_kind("loop_fault")[:1]]


def _speeds(training: TrainingRun) -> dict[str, Observation]:
    """Only one of them is judged, so that one slowdown is one finding."""
    pace, speeds = training.pace, {}
    # A script that takes a step or two is most likely there to measure something else.
    judged = training.by_trainer or pace.warmed_up
    if pace.source:
        speeds[SAMPLE_RATE] = _timed(pace.sample_rates, _FROM_BATCHES[pace.source], "samples/s", judged)
        speeds[TOKEN_RATE] = _timed(pace.token_rates, _FROM_BATCHES[pace.source], "tokens/s", judged=False)
    speeds[STEP_SECONDS] = _timed(pace.step_seconds, _FROM_OPTIMIZER, "s", judged and not pace.source)
    return {name: replace(speed, paced=pace.warmed_up) for name, speed in speeds.items() if speed.samples}


def _timed(timing: Timing, origin: str, unit: str, judged: bool) -> Observation:
    return Observation(timing.overall, unit, samples=timing.each, by_name_only=not judged, origin=origin)


def _losses(training: TrainingRun, requested: Sequence[str], prints_a_loss: bool) -> dict[str, Observation]:
    losses = {}
    # Only fp16 needs scaling, so a scale of 1 is news only beside a run that has another.
    if training.loss_scale is not None:
        is_news = training.fp16 or LOSS_SCALE in requested
        losses[LOSS_SCALE] = Observation(training.loss_scale, by_name_only=not is_news, origin=_FROM_GRADIENT)
    # A loop that was ended could not print its result, and a gate must not pass for lack of one.
    if training.losses:
        is_spare = prints_a_loss and (training.by_trainer or not training.stopped)
        losses[MEAN_LOSS] = Observation(mean(list(training.losses.values())), by_name_only=is_spare, origin=FROM_STEPS)
    return losses


def _why_unseen(training: TrainingRun) -> str:
    reason = (
        "its model has layers that put the sequence before the batch"
        if training.sequence_first
        else "its model was not seen to be called with a tensor of samples"
    )
    return f"the batch size cannot be seen, since no DataLoader feeds the loop and {reason}"
