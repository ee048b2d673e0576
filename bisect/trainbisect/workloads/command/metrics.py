"""A user's metrics: what the command printed, what the probe saw of its Trainer, and `NAME@STEP` and `NAME:mean`."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainbisect.base.redaction import redact
from trainbisect.values.measurement import NAN_STEP, Measurement
from trainbisect.workloads.command.training_run import TrainingRun, mean
from trainbisect.workloads.logs.reader import Printed, read_metrics

RATE = "samples_per_second"
LOSS_SCALE = "loss_scale"
QUOTED_LOG = "quoted_log"  # a fact of a run that logs as version 5 of transformers does

_DERIVED = re.compile(r"(?P<name>.+)(?:@(?P<step>[0-9]{1,12})|:mean)")
_STEP = rb"""(?i)(?<![a-z_])(?:global[_ ])?(?:step|iter|iteration)["']?\s*[:=#\[]?\s*["']?0*%d(?!\w|[.,]\d)"""
_LONGEST_LINE = 2**16


def on_request(metrics: Iterable[str]) -> tuple[str, ...]:
    """Those of these metrics that a run gives only when they are asked for."""
    return tuple(sorted({name for name in metrics if _DERIVED.fullmatch(name) or name == LOSS_SCALE}))


def base_name(metric: str) -> str:
    derived = _DERIVED.fullmatch(metric)
    return derived["name"] if derived else metric


def step_of(metric: str) -> int:
    """0 for a metric that names none."""
    derived = _DERIVED.fullmatch(metric)
    return int(derived["step"] or 0) if derived else 0


def read_run(blank: Measurement, output: Path, training: TrainingRun | None, requested: Sequence[str]) -> Measurement:
    with output.open("rb") as file:
        printed = read_metrics(iter(partial(file.read, 2**20), b""))
        file.seek(max(0, file.tell() - 2**20))
        facts = {QUOTED_LOG: "yes"} if re.search(rb"loss': '[-\d]", file.read()) else {}
    metrics, resolution = dict(printed.metrics), dict(printed.resolution)
    for name in _hidden_nans(printed, training):
        metrics[name] = math.nan
        resolution.pop(name, None)
    for name in requested:
        # A script may print such a name itself, as in recall@10.
        if name not in metrics and (derived := _derived(name, output, printed, training)) is not None:
            metrics[name], unit = derived
            resolution |= {name: unit} if unit else {}
    ambiguous = {name: redact(why) for name, why in printed.ambiguous.items() if name not in metrics}
    measurement = replace(blank, metrics=metrics, ambiguous=ambiguous, resolution=resolution)
    measurement = replace(measurement, facts=facts, units=printed.units, aliases=tuple(printed.aliases))
    return _with_training(measurement, training, requested) if training else measurement


def _with_training(measurement: Measurement, training: TrainingRun, requested: Sequence[str]) -> Measurement:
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


def _hidden_nans(printed: Printed, training: TrainingRun | None) -> list[str]:
    names = training.hidden_nans if training else []
    if _is_filtered(printed):
        names += ["loss", "train_loss"]
    return [name for name in names if name in printed.metrics]


def _is_filtered(printed: Printed) -> bool:
    """Whether the log shows a loss of 0 with a NaN gradient, which is how the Trainer prints a NaN loss."""
    return printed.metrics.get("loss") == 0 and math.isnan(printed.metrics.get("grad_norm", 0))


def _derived(
    metric: str, output: Path, printed: Printed, training: TrainingRun | None
) -> tuple[float, float | None] | None:
    """Its value and, if that was printed, the unit of its last digit."""
    derived = _DERIVED.fullmatch(metric)
    if derived is None:
        return None
    name, step = derived["name"], derived["step"]
    if training and (series := training.series(name)):
        value = series.get(int(step)) if step else mean(list(series.values()))
        return None if value is None else (value, None)
    if step:
        printed = read_metrics(_lines_of_step(output, int(step)))
    if name not in printed.metrics:
        return None
    if name in _hidden_nans(printed, None):
        return math.nan, None
    return printed.metrics[name] if step else mean(printed.series[name]), printed.resolution.get(name)


def _lines_of_step(output: Path, step: int) -> Iterator[bytes]:
    mentions_step = re.compile(_STEP % step)
    with output.open("rb") as file:
        for chunk in iter(partial(file.readline, _LONGEST_LINE), b""):
            for line in filter(mentions_step.search, re.sub(rb"\x1b\[[0-9;]*m", b"", chunk).splitlines()):
                # Without the step, whose words would otherwise be read as part of the next name.
                yield mentions_step.sub(b";", line) + b"\n"
