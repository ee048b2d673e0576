"""Which metrics `compare` shows, and how much worse each may get."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.lapses import lapsed_metrics, lapses
from trainbisect.experiment.ends import metrics_at
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.launching import Launching
from trainbisect.values.measurement import (
    ALWAYS_MEASURED,
    MEAN_LOSS,
    NONFINITE_LOSSES,
    PROCESS_TOLERANCE,
    SAMPLE_RATE,
    STEP_SECONDS,
    STEPS_TRAINED,
    Measurement,
)
from trainbisect.values.metric import Direction, Metric, is_number, is_speed, is_varying_cost, metric_from_name
from trainbisect.values.options import VerdictOptions

# As in the suite's own declarations: a shared machine settles 10% in some dozens of runs, and a loss moves far less.
TIMING_TOLERANCE = 0.10
VALUE_TOLERANCE = 0.02


def chosen_metrics(experiment: Experiment, ends: Sequence[Measurement], options: VerdictOptions) -> list[Metric]:
    """The metrics to show. Those that get a tolerance are also judged."""
    named, min_effect = options.metrics or experiment.workload.wanted, options.min_effect
    # The base's metrics, so that one which the head stops giving is noticed.
    base = next(end for end in ends if end.failure is None)
    printed = (name for name in base.printed if not _is_short_for_another(name, base))
    names = dict.fromkeys(named or (*printed, *metrics_at([base])))
    metrics = [options.directed(experiment.metric(name)) for name in names]
    if named:
        metrics = [_gated(metric) for metric in metrics]
    elif not any(metric.tolerance is not None for metric in metrics):
        has_its_own = any(_has_direction(metric) and metric.name not in ALWAYS_MEASURED for metric in metrics)
        metrics = [_gated(metric, has_its_own) if _has_direction(metric) else metric for metric in metrics]
    if min_effect is not None:
        metrics = [metric if metric.tolerance is None else replace(metric, tolerance=min_effect) for metric in metrics]
    if not named:
        metrics = _with_steps_apart(experiment, metrics, min_effect)
    return [*metrics, *lapsed_metrics(experiment, ends, names)]


def _with_steps_apart(experiment: Experiment, metrics: list[Metric], min_effect: float | None) -> list[Metric]:
    """Where pairs judge a script's steps, its other times need runs in a row only to show a large change."""
    turns_for = Launching(experiment, (), insists_on_turns=True).turns_for
    judged = [metric for metric in metrics if metric.tolerance is not None]
    if not any(map(turns_for, judged)):
        # The script's own line may have taken the name of the probe's rate.
        steps = replace(experiment.metric(STEP_SECONDS), tolerance=min_effect or TIMING_TOLERANCE)
        if not (any(metric.name == SAMPLE_RATE for metric in judged) and turns_for(steps)):
            return metrics
        metrics = [*metrics, steps]
    return [
        replace(each, loose_tolerance=PROCESS_TOLERANCE)
        if is_speed(each.name, each.unit) and is_varying_cost(each) and not turns_for(each)
        else each
        for each in metrics
    ]


def broken_metric(experiment: Experiment, ends: Sequence[Measurement]) -> Metric | None:
    """The one that shows a crash or a NaN in a short run of the head. Nothing else ends a gate early."""
    base, head = ends
    if base.failure or not (head.failure or NONFINITE_LOSSES in lapses([base], [head])):
        return None
    if head.failure:
        name = next(filter(base.has, experiment.workload.wanted), STEPS_TRAINED)
    else:
        name = (
            MEAN_LOSS if is_number(base.value(MEAN_LOSS)) and not is_number(head.value(MEAN_LOSS)) else NONFINITE_LOSSES
        )
    # With no tolerance, only a crash or a NaN fails it.
    return replace(experiment.metric(name), tolerance=0.0 if name == NONFINITE_LOSSES else None)


def _is_short_for_another(name: str, run: Measurement) -> bool:
    """Judged too, it would make two findings of one change."""
    return run.metrics[name].by_name_only and run.metrics[name].whole_name.endswith(f" {name}")


def _has_direction(metric: Metric) -> bool:
    return metric.direction is not Direction.UNKNOWN


def _gated(metric: Metric, beside_others: bool = False) -> Metric:
    if metric.tolerance is not None:
        return metric
    if beside_others and metric.name in ALWAYS_MEASURED:
        return replace(metric, tolerance=PROCESS_TOLERANCE)
    return replace(metric, tolerance=default_tolerance(metric))


def default_tolerance(metric: Metric) -> float:
    """By its name, since a loss is noisy too where each run has its own seed."""
    return TIMING_TOLERANCE if metric_from_name(metric.name, metric.unit).noisy else VALUE_TOLERANCE
