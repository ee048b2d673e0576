"""A user's metrics: what the command printed, what the probe saw of its training, and `NAME@STEP` and `NAME:mean`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.values.measurement import ALWAYS_MEASURED, PEAK_GPU_MEMORY, Measurement, Observation
from trainbisect.values.quantity import is_gradient_norm
from trainbisect.workloads.command.soundness import soundness_metrics
from trainbisect.workloads.command.step_metrics import FROM_STEPS, LOSS_SCALE, with_step_metrics
from trainbisect.workloads.command.training_run import TrainingRun, mean
from trainbisect.workloads.explicit.rows import FileRow, laid_over, summary
from trainbisect.workloads.logs.reader import MOST_NAMES, Printed, TooManyNames, read_metrics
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
    wanted: Sequence[str],
    explicit: Callable[[], Iterable[FileRow]] = tuple,
) -> Measurement:
    """`explicit` gives the values that the user pointed to, which come before any others of the same name."""
    pointed_to, requested, is_flooded = summary(explicit()), on_request(wanted), False
    with output.open("rb") as file:
        try:
            printed = laid_over(read_metrics(iter(partial(file.read, 2**20), b"")), pointed_to)
        except TooManyNames:
            printed, is_flooded = laid_over(Printed(), pointed_to), True
        file.seek(max(0, file.tell() - 2**20))
        facts = {QUOTED_LOG: "yes"} if re.search(rb"loss': '[-\d]", file.read()) else {}
    for name in _hidden_nans(printed, training):
        printed.amend(name, value=math.nan, resolution=None, lines=())
    _pass_over_skipped_steps(printed, training)
    # A script may print such a name itself, as in recall@10.
    for name in [each for each in requested if _DERIVED.fullmatch(each) and each not in printed.metrics]:
        base = base_name(name)
        if base in pointed_to.metrics:
            _derive(printed, name, lambda step: summary(row for row in explicit() if row.step == step))
            continue
        series = training.series(base) if training else {}
        if not is_flooded and (not series or (training and training.yields_to_print(name))):
            _derive(printed, name, lambda step: read_metrics(lines_of_step(output, step)), of_training=bool(series))
        if series and name not in printed.metrics:
            _derive_from_loop(printed, name, series)
    unread = {name: redact(why) for name, why in printed.unread.items() if name not in printed.metrics}
    metrics = soundness_metrics(printed, training) | printed.metrics
    measurement = replace(blank, metrics=metrics, unread=unread, facts=facts, from_script=True)
    if training:
        measurement = with_step_metrics(measurement, training, requested, prints_a_loss=bool(printed.losses))
    given = {*measurement.metrics, *ALWAYS_MEASURED, PEAK_GPU_MEMORY}
    if is_flooded and not (given.issuperset(wanted) if wanted else pointed_to.metrics):
        raise SetupError(
            f"the command printed numbers under more than {MOST_NAMES:,} names, so its output was not read",
            next_step="say where the metrics are with --pattern or --metrics-file, or print fewer",
        )
    return measurement


def _pass_over_skipped_steps(printed: Printed, training: TrainingRun | None) -> None:
    """A scaler skips a step whose gradients overflow, as it must now and then. Their norm is then not finite."""
    has_a_scaler = training.fp16 if training else all(math.isfinite(printed.metrics[n].value) for n in printed.losses)
    for name in filter(is_gradient_norm, printed.metrics) if has_a_scaler else ():
        if (series := printed.series[name]).count and not math.isfinite(printed.metrics[name].value):
            printed.amend(name, value=series.last, lines=())


def _hidden_nans(printed: Printed, training: TrainingRun | None) -> list[str]:
    names = training.hidden_nans if training else []
    if _is_filtered(printed):
        names += ["loss", "train_loss"]
    return [name for name in names if name in printed.metrics]


def _is_filtered(printed: Printed) -> bool:
    """Whether the log shows a loss of 0 with a NaN gradient, which is how the Trainer prints a NaN loss."""
    loss, norm = printed.metrics.get("loss"), printed.metrics.get("grad_norm")
    return loss is not None and norm is not None and loss.value == 0 and math.isnan(norm.value)


def _derive(printed: Printed, metric: str, at_step: Callable[[int], Printed], of_training: bool = False) -> None:
    """Add `NAME@STEP` or `NAME:mean` to `printed`, if the values that it needs were printed."""
    name, is_mean = base_name(metric), metric.endswith(":mean")
    source = printed if is_mean else at_step(step_of(metric))
    base = source.metrics.get(name)
    if base is None or (of_training and is_held_out(base.whole_name or name)):
        return
    whole_name = base.whole_name and base.whole_name + metric.removeprefix(name)
    derived = replace(base, whole_name=whole_name, by_name_only=False, printed=False, lines=())
    if name in _hidden_nans(source, None):
        derived = replace(derived, value=math.nan, resolution=None)
    elif is_mean:
        series = source.series[name]
        value = series.mean(base.unit, finite_only=is_gradient_norm(name))
        derived = replace(derived, value=value, origin=f"{series.count + series.broken:,} values of {name}")
    printed.metrics[metric] = derived


def _derive_from_loop(printed: Printed, metric: str, series: Mapping[int, float]) -> None:
    values = list(series.values())
    if is_gradient_norm(base_name(metric)):
        values = list(filter(math.isfinite, values)) or values
    value = mean(values) if metric.endswith(":mean") else series.get(step_of(metric))
    if value is not None:
        printed.metrics[metric] = Observation(value, origin=FROM_STEPS)
