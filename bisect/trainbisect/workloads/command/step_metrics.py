"""The metrics that come from watching a training loop's steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from trainbisect.values.measurement import BATCH_SIZE, NAN_STEP, Measurement
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.command.pace import BatchSource, Timing
from trainbisect.workloads.command.training_run import TrainingRun, mean

RATE = "samples_per_second"
TOKEN_RATE = "tokens_per_second"
STEP_SECONDS = "step_seconds"
LOSS_SCALE = "loss_scale"
MEAN_LOSS = "loss:mean"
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


@dataclass(frozen=True)
class _Seen:
    name: str
    value: float
    origin: str
    samples: tuple[float, ...] = ()
    unit: str = ""  # only timings have one
    judged: bool = True  # without being asked for


def with_step_metrics(measurement: Measurement, training: TrainingRun, requested: Sequence[str]) -> Measurement:
    """Add what the probe saw, unless the script itself prints a metric of that name."""
    seen = [*_speeds(training), *_losses(training, requested)]
    seen = [each for each in seen if (each.samples or not each.unit) and each.name not in measurement.metrics]
    metrics = {**measurement.metrics, **{each.name: each.value for each in seen}}
    facts, notes, ambiguous = dict(measurement.facts), list(measurement.notes), dict(measurement.ambiguous)
    if batch_size := training.pace.batch_size:
        facts[BATCH_SIZE] = str(batch_size)
    elif training.pace.stretches and RATE not in metrics:
        ambiguous[RATE] = f"{_why_unseen(training)}; use {STEP_SECONDS}"
        notes.append(f"Speed is given as {STEP_SECONDS}: {_why_unseen(training)}.")
    if training.broken_steps:
        facts[NAN_STEP] = str(training.broken_steps[0])
        hidden = " The Trainer hides that in its logs, so a logged loss that covers such a step counts as NaN."
        notes.append(f"In some runs the loss is not finite at step {facts[NAN_STEP]}.{hidden * training.by_trainer}")
    return replace(
        measurement,
        metrics=metrics,
        samples={**measurement.samples, **{each.name: each.samples for each in seen if each.unit}},
        units={**measurement.units, **{each.name: each.unit for each in seen if each.unit}},
        origins={**measurement.origins, **{each.name: each.origin for each in seen}},
        aliases=(*measurement.aliases, *(each.name for each in seen if not each.judged)),
        ambiguous={name: why for name, why in ambiguous.items() if name not in metrics},
        facts=facts,
        notes=tuple(notes),
    )


def caveats(wanted: Sequence[str], training: TrainingRun) -> Iterator[str]:
    if not training.pace.warmed_up:
        for name in (each for each in (RATE, TOKEN_RATE, STEP_SECONDS) if each in wanted):
            yield f"Too few steps to leave out all the warm-up: {name} may show less speed than there is."
    if training.stopped and not training.by_trainer:
        yield f"The script was ended after step {training.last_step}, so nothing that it would print later was read."
    elif training.stopped and (not wanted or set(wanted) & set(_TRAINERS_RATES)):
        yield f"The Trainer's own rates count the steps that --stop-after-steps left out; {RATE} does not."


def faults(events: ProbeEvents) -> list[str]:
    return [f"The training loop could not be followed: {each['error']}" for each in events.of_kind("loop_fault")[:1]]


def _speeds(training: TrainingRun) -> Iterator[_Seen]:
    """Only one of them is judged, so that one slowdown is one finding."""
    pace = training.pace
    # A script that takes a step or two is most likely there to measure something else.
    judged = training.by_trainer or pace.warmed_up
    if pace.source:
        yield _timed(RATE, pace.sample_rates, _FROM_BATCHES[pace.source], "samples/s", judged)
        yield _timed(TOKEN_RATE, pace.token_rates, _FROM_BATCHES[pace.source], "tokens/s", judged=False)
    yield _timed(STEP_SECONDS, pace.step_seconds, _FROM_OPTIMIZER, "s", judged and not pace.source)


def _timed(name: str, timing: Timing, origin: str, unit: str, judged: bool) -> _Seen:
    return _Seen(name, timing.typical, origin, timing.each, unit, judged)


def _losses(training: TrainingRun, requested: Sequence[str]) -> Iterator[_Seen]:
    # Only fp16 needs scaling, so anywhere else a change of scale is no news unless it was asked about.
    if training.loss_scale is not None and (training.fp16 or LOSS_SCALE in requested):
        yield _Seen(LOSS_SCALE, training.loss_scale, _FROM_GRADIENT)
    # The script was ended before it could print its result, and a gate must not pass for lack of one.
    if training.stopped and not training.by_trainer and training.losses:
        yield _Seen(MEAN_LOSS, mean(list(training.losses.values())), FROM_STEPS)


def _why_unseen(training: TrainingRun) -> str:
    reason = (
        "its model has layers that put the sequence before the batch"
        if training.sequence_first
        else "its model was not seen to be called with a tensor of samples"
    )
    return f"the batch size cannot be seen, since no DataLoader feeds the loop and {reason}"
