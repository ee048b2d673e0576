"""The metrics that come from watching a training loop's steps."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import NAN_STEP, Measurement
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.command.training_run import TrainingRun

RATE = "samples_per_second"
LOSS_SCALE = "loss_scale"
_TRAINERS_RATES = ("train_samples_per_second", "train_steps_per_second", "train_tokens_per_second")


def with_step_metrics(measurement: Measurement, training: TrainingRun, requested: Sequence[str]) -> Measurement:
    """Add what the probe saw, unless the script itself prints a metric of that name."""
    metrics, samples = dict(measurement.metrics), dict(measurement.samples)
    if training.rates and RATE not in metrics:
        # The median, since evaluation, saving and a busy neighbour make some steps much slower and none faster.
        metrics[RATE], samples[RATE] = statistics.median(training.rates), training.rates
    # Only fp16 needs scaling, so anywhere else a change of scale is no news unless it was asked about.
    if training.loss_scale is not None and (training.fp16 or LOSS_SCALE in requested):
        metrics.setdefault(LOSS_SCALE, training.loss_scale)
    notes, facts = [], dict(measurement.facts)
    if training.broken_steps:
        facts[NAN_STEP] = str(training.broken_steps[0])
        notes.append(
            f"In some runs the loss is not finite at step {training.broken_steps[0]}. The Trainer hides that in its "
            "logs, so a logged loss that covers such a step counts as NaN."
        )
    return replace(measurement, metrics=metrics, samples=samples, facts=facts, notes=(*measurement.notes, *notes))


def caveats(wanted: Sequence[str], training: TrainingRun) -> Iterator[str]:
    if not training.warmed_up and RATE in wanted:
        yield f"Too few steps to leave out all the warm-up: {RATE} may be low."
    if training.stopped and (not wanted or set(wanted) & set(_TRAINERS_RATES)):
        yield f"The Trainer's own rates count the steps that --stop-after-steps left out; {RATE} does not."


def require_a_loop(events: ProbeEvents) -> None:
    if not events.of_kind("trainer"):
        raise SetupError(
            "--stop-after-steps stops the Trainer of transformers 4.4 or later, and the command trained with none",
            next_step="leave it out, and shorten the run with the script's own options",
        )
