"""Without --metric: a short look at the two ends decides which metrics are worth a search."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.blame.bisector import Bisector
from trainbisect.search.equality import same
from trainbisect.values.measurement import ALWAYS_MEASURED, PROCESS_TOLERANCE, Measurement
from trainbisect.values.metric import Metric, finite
from trainbisect.values.records.search import MetricOutcome, Verdict
from trainbisect.values.revision import Revision

# Ruling out 5% in a very noisy metric takes hundreds of runs, which nobody wants for a metric that they did not ask
# for. All the metrics together get about this long, within these numbers of runs.
_SECONDS = 120
_FEWEST_RUNS, _MOST_RUNS = 20, 120


def screen(
    bisector: Bisector, revisions: Sequence[Revision], ends: Sequence[Measurement], metrics: Sequence[Metric]
) -> tuple[list[Metric], list[MetricOutcome]]:
    """The metrics that differ, and what is known of the others."""
    if any(end.failure for end in ends):
        return list(metrics[:1]), []  # each would find the same failure
    experiment = bisector.experiment
    runs = min(_MOST_RUNS, max(_FEWEST_RUNS, int(_SECONDS / max(end.seconds for end in ends))))
    runs = min(runs, experiment.budget.limit // 3)  # the rest is for the searches themselves
    # All the metrics share these runs, and some are given only by cold ones.
    look = replace(bisector, allowance=runs, cold=True)
    for_a_jump = look.with_min_effect(max(PROCESS_TOLERANCE, bisector.options.min_effect or 0))
    has_its_own = any(metric.name not in ALWAYS_MEASURED for metric in metrics)
    differing: list[Metric] = []
    others = []
    for metric in metrics:
        incidental = has_its_own and metric.name in ALWAYS_MEASURED
        if incidental and differing and not _hints_at_a_jump(experiment.measurements, ends, metric):
            continue
        result = (for_a_jump if incidental else look).locate([revisions[0], revisions[-1]], metric)
        if result.steps and (result.verdict is Verdict.FOUND or not incidental):
            differing.append(metric)
        elif result.verdict is Verdict.NO_CHANGE:
            others.append(MetricOutcome(metric, result.verdict, result.ruled_out, result.noise))
        elif not incidental:
            reason = f"too noisy to judge in a short look; ask for it with --metric {metric.name}"
            others.append(MetricOutcome(metric, Verdict.INCONCLUSIVE, noise=result.noise, reason=reason))
    for name in sorted(name for name, each in ends[0].metrics.items() if not (each.by_name_only or ends[1].has(name))):
        reason = ends[1].unread.get(name, f"{revisions[0].label} gives it, and {revisions[-1].label} does not")
        others.append(MetricOutcome(experiment.metric(name), Verdict.INCONCLUSIVE, reason=reason))
    experiment.observer.say("the ends differ in: " + (", ".join(metric.name for metric in differing) or "nothing"))
    return differing, others


def _hints_at_a_jump(runs: Sequence[Measurement], ends: Sequence[Measurement], metric: Metric) -> bool:
    """Once something else has changed, there is no "no change" to prove, and so no runs are spent without a hint."""
    sides = [finite(run.value(metric.name) for run in runs if run.revision == end.revision) for end in ends]
    return not all(sides) or not same(statistics.median(sides[0]), statistics.median(sides[1]), PROCESS_TOLERANCE)
