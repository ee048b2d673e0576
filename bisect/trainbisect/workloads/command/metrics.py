"""A user's metrics: what the command printed, what the probe saw of its Trainer, and `NAME@STEP` and `NAME:mean`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainbisect.base.redaction import redact
from trainbisect.values.measurement import Measurement
from trainbisect.workloads.command.step_metrics import LOSS_SCALE, with_step_metrics
from trainbisect.workloads.command.training_run import TrainingRun, mean
from trainbisect.workloads.logs.reader import Printed, read_metrics
from trainbisect.workloads.logs.steps import lines_of_step

QUOTED_LOG = "quoted_log"  # a fact of a run that logs as version 5 of transformers does

_DERIVED = re.compile(r"(?P<name>.+)(?:@(?P<step>[0-9]{1,12})|:mean)")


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
    proper = printed.metrics.keys() - printed.aliases.keys()
    own = tuple(name for name in printed.metrics if printed.aliases.get(name, name) in proper)
    measurement = replace(measurement, origins=printed.lines, printed=own)
    return with_step_metrics(measurement, training, requested) if training else measurement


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
        printed = read_metrics(lines_of_step(output, int(step)))
    if name not in printed.metrics:
        return None
    if name in _hidden_nans(printed, None):
        return math.nan, None
    return printed.metrics[name] if step else mean(printed.series[name]), printed.resolution.get(name)
