"""A user's metrics: what the command printed, what the probe saw of its training, and `NAME@STEP` and `NAME:mean`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainbisect.base.redaction import redact
from trainbisect.values.measurement import Measurement
from trainbisect.workloads.command.step_metrics import FROM_STEPS, LOSS_SCALE, with_step_metrics
from trainbisect.workloads.command.training_run import TrainingRun, mean
from trainbisect.workloads.explicit.rows import FileRow, laid_over, summary
from trainbisect.workloads.logs.reader import Printed, read_metrics
from trainbisect.workloads.logs.splits import is_held_out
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


def read_run(
    blank: Measurement,
    output: Path,
    training: TrainingRun | None,
    requested: Sequence[str],
    explicit: Callable[[], Iterable[FileRow]] = tuple,
) -> Measurement:
    """`explicit` gives the values that the user pointed to, which come before any others of the same name."""
    pointed_to = summary(explicit())
    with output.open("rb") as file:
        printed = laid_over(read_metrics(iter(partial(file.read, 2**20), b"")), pointed_to)
        file.seek(max(0, file.tell() - 2**20))
        facts = {QUOTED_LOG: "yes"} if re.search(rb"loss': '[-\d]", file.read()) else {}
    for name in _hidden_nans(printed, training):
        printed.metrics[name] = math.nan
        printed.resolution.pop(name, None)
    proper = printed.metrics.keys() - printed.aliases.keys()
    own = tuple(name for name in printed.metrics if printed.aliases.get(name, name) in proper)
    # A script may print such a name itself, as in recall@10.
    for name in [each for each in requested if _DERIVED.fullmatch(each) and each not in printed.metrics]:
        base = base_name(name)
        if base in pointed_to.metrics:
            _derive(printed, name, lambda step: summary(row for row in explicit() if row.step == step))
            continue
        series = training.series(base) if training else {}
        if not series or (training and training.yields_to_print(name)):
            _derive(printed, name, lambda step: read_metrics(lines_of_step(output, step)), of_training=bool(series))
        if series and name not in printed.metrics:
            _derive_from_loop(printed, name, series)
    measurement = replace(
        blank,
        metrics=printed.metrics,
        ambiguous={name: redact(why) for name, why in printed.ambiguous.items() if name not in printed.metrics},
        resolution=printed.resolution,
        facts=facts,
        units=printed.units,
        aliases=tuple(printed.aliases),
        meanings=printed.meanings,
        origins=printed.lines,
        printed=own,
    )
    return with_step_metrics(measurement, training, requested) if training else measurement


def _hidden_nans(printed: Printed, training: TrainingRun | None) -> list[str]:
    names = training.hidden_nans if training else []
    if _is_filtered(printed):
        names += ["loss", "train_loss"]
    return [name for name in names if name in printed.metrics]


def _is_filtered(printed: Printed) -> bool:
    """Whether the log shows a loss of 0 with a NaN gradient, which is how the Trainer prints a NaN loss."""
    return printed.metrics.get("loss") == 0 and math.isnan(printed.metrics.get("grad_norm", 0))


def _derive(printed: Printed, metric: str, at_step: Callable[[int], Printed], of_training: bool = False) -> None:
    """Add it to what was printed, if its values are there."""
    name, is_mean = base_name(metric), metric.endswith(":mean")
    source = printed if is_mean else at_step(step_of(metric))
    meant = source.meanings.get(name, name)
    if name not in source.metrics or (of_training and is_held_out(meant)):
        return
    if meant != name:
        printed.meanings[metric] = meant + metric.removeprefix(name)
    if name in _hidden_nans(source, None):
        printed.metrics[metric] = math.nan
        return
    printed.metrics[metric] = mean(source.series[name]) if is_mean else source.metrics[name]
    printed.resolution.update({metric: source.resolution[name]} if name in source.resolution else {})
    printed.units.update({metric: source.units[name]} if name in source.units else {})
    printed.lines[metric] = f"{len(source.series[name]):,} values of {name}" if is_mean else source.lines.get(name, "")


def _derive_from_loop(printed: Printed, metric: str, series: Mapping[int, float]) -> None:
    value = mean(list(series.values())) if metric.endswith(":mean") else series.get(step_of(metric))
    if value is not None:
        printed.metrics[metric], printed.lines[metric] = value, FROM_STEPS
