"""The verdict of `asv continuous`. asv's one run of each side can pass a change; failing it takes further runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from trainbisect.commands.asv.state import AsvState
from trainbisect.commands.compare import compare
from trainbisect.search import comparison
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import FailureKind, Metric
from trainbisect.values.options import CompareRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, GateVerdict
from trainbisect.values.workload import Configuration
from trainbisect.workloads.benchmarks.series import metrics_of


@dataclass(frozen=True)
class AsvVerdict:
    """One configuration, judged from asv's own runs or from a record of further ones, or else skipped."""

    configuration: Configuration
    comparisons: tuple[Comparison, ...] = ()
    record: ComparisonRecord | None = None
    skipped: str = ""


def judge(
    state: AsvState,
    base: str,
    head: str,
    configuration: Configuration,
    selected: Collection[str],
    timing_tolerance: float | None,
    observer: Observer,
) -> AsvVerdict:
    runs = [state.recall(commit, configuration) for commit in (base, head)]
    for run in runs:
        if run.failure is not None and run.failure.kind is FailureKind.UNAVAILABLE:
            return AsvVerdict(configuration, skipped=run.failure.signature)
    metrics = [
        replace(metric, tolerance=timing_tolerance) if timing_tolerance and _is_gated_timing(metric) else metric
        for metric in metrics_of(configuration)
        if metric.name in selected
    ]
    first_look = _first_look(runs, metrics)
    doubtful = [seen.metric for seen in first_look if _needs_more_runs(seen)]
    if not doubtful:
        return AsvVerdict(configuration, first_look)
    observer.say(f"{configuration}: running both revisions in turn, in one environment")
    request = CompareRequest(base, head, state.options_for(configuration))
    if any(not metric.noisy for metric in doubtful):
        # A loss is confirmed in a run or two, and if it is, the timings need not be settled.
        record = compare(request, observer, [metric for metric in metrics if not metric.noisy], earlier=runs)
        if record.verdict is GateVerdict.REGRESSION or not any(map(_is_gated_timing, metrics)):
            return AsvVerdict(configuration, record.comparisons, record)
    record = compare(request, observer, metrics)
    return AsvVerdict(configuration, record.comparisons, record)


def _first_look(runs: Sequence[Measurement], metrics: Sequence[Metric]) -> tuple[Comparison, ...]:
    """What the two runs would show if they repeated exactly. Timings never do, so theirs is left open."""
    readings = [{each.name: Reading(side, run.value(each.name)) for each in metrics} for side, run in enumerate(runs)]

    def repeat(sides: Sequence[int], awaited: Sequence[Metric]) -> list[comparison.Run]:
        return [readings[side] for side in sides]

    comparisons = []
    for metric in metrics:
        (seen,) = comparison.compare(repeat, [replace(metric, noisy=False)], Settings())
        seen = replace(seen, metric=metric, runs=len(runs))
        if metric.noisy and seen.change is not None:
            seen = replace(seen, outcome=Outcome.UNCLEAR, interval=None, reason="one run of each side")
        comparisons.append(seen)
    return tuple(comparisons)


def _needs_more_runs(seen: Comparison) -> bool:
    if seen.outcome is Outcome.BROKEN:
        return True
    return seen.metric.tolerance is not None and seen.outcome not in (Outcome.SAME, Outcome.BETTER, Outcome.FIXED)


def _is_gated_timing(metric: Metric) -> bool:
    return bool(metric.noisy) and metric.tolerance is not None
