"""`compare`: did anything regress between two revisions?"""

import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from trainbisect.base.redaction import redact
from trainbisect.blame.bisector import reading
from trainbisect.commands.compare_metrics import chosen_metrics, refuse_unjudgeable
from trainbisect.commands.find import FindRequest, judging_options
from trainbisect.config.machine import this_machine
from trainbisect.experiment.benchmarks import benchmark_for
from trainbisect.experiment.ends import measure_ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.paired_runs import in_pairs
from trainbisect.experiment.pairs import Side
from trainbisect.experiment.selector import EnvironmentChoice
from trainbisect.experiment.working_tree import held_files
from trainbisect.history.git.commits import GitHistory
from trainbisect.search import comparison
from trainbisect.search.types import Reading, Settings
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Direction, Failure, Metric
from trainbisect.values.options import Target
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, is_regression
from trainbisect.values.revision import History, Revision

# Somebody is waiting for a gate, so it gives up much sooner than a search.
MOST_MEASUREMENTS = 120


def default_settings() -> Settings:
    return Settings(max_measurements=MOST_MEASUREMENTS)


@dataclass(frozen=True)
class CompareRequest:
    base: str
    head: str
    target: Target
    metrics: tuple[str, ...] = ()  # those that the benchmark gates, or all with a direction, if empty
    direction: Direction | None = None
    settings: Settings = field(default_factory=default_settings)

    @property
    def command(self) -> str:
        options = judging_options(self.metrics, self.direction, self.settings)
        return redact(shlex.join(["trainbisect", "compare", self.base, self.head, *self.target.arguments(*options)]))


@dataclass(frozen=True)
class _Sides:
    """Where the base and the head run, with a first run of each there."""

    choices: tuple[EnvironmentChoice, EnvironmentChoice]
    first_runs: tuple[Measurement, Measurement]
    note: str = ""

    @property
    def are_apart(self) -> bool:
        return self.first_runs[0].environment != self.first_runs[1].environment


def compare(
    request: CompareRequest, observer: Observer, metrics: Sequence[Metric] = (), earlier: Sequence[Measurement] = ()
) -> ComparisonRecord:
    """A caller may choose the metrics and their tolerances itself, and hand in an earlier run of each side."""
    started = time.monotonic()
    # Always fresh: timings from another day say nothing about this one.
    with open_experiment(request.target, request.metrics, observer, fresh=True) as experiment:
        history, workload, settings = experiment.history, experiment.workload, request.settings
        refuse_unjudgeable(workload, request.metrics)
        base, head = history.resolve(request.base), history.resolve(request.head)
        ends = measure_ends(experiment, base, head, request.metrics)
        metrics = metrics or chosen_metrics(workload, ends, request.metrics, request.direction, settings.min_effect)
        sides = _in_one_environment(experiment, base, head, ends)
        unused = [[run] for run in sides.first_runs]
        for runs, run in zip(unused, earlier, strict=False):
            if run.environment == runs[0].environment:
                runs.append(run)

        def alone(side: int) -> Measurement:
            revision, choice = (base, head)[side], sides.choices[side]
            return unused[side].pop(0) if unused[side] else experiment.measure(revision, choice)

        judge = partial(_judged, metrics, settings)
        if experiment.executor is None:
            turns = max(0, settings.max_measurements - len(experiment.measurements)) + len(sides.first_runs)
            comparisons = judge(alone, turns)
        else:
            both = Side(base, sides.choices[0]), Side(head, sides.choices[1])
            comparisons = in_pairs(experiment, experiment.executor, both, settings.max_measurements, judge)
        if sides.are_apart and experiment.declare_the_same(base, head):
            comparisons = tuple(map(_in_doubt, comparisons))
        if held := held_files(experiment, base, head):
            comparisons = tuple(
                replace(each, outcome=Outcome.UNCLEAR, reason=held) if each.outcome is Outcome.SAME else each
                for each in comparisons
            )
        notes = [
            sides.note,
            *(_failed_at_times(experiment, end) for end in (base, head)),
            _divergence(history, base, head),
            *(n for m in experiment.measurements for n in m.notes),
        ]
        environments = {each.installation.environment.key: each.installation.environment for each in sides.choices}
        return ComparisonRecord(
            history=history.name,
            workload=workload.description,
            base=base,
            head=head,
            comparisons=comparisons,
            confidence=settings.confidence,
            measurements=len(experiment.measurements),
            seconds=time.monotonic() - started,
            machine=this_machine(),
            environments=tuple(environments.values()),
            command=request.command,
            notes=tuple(dict.fromkeys(filter(None, notes))),
        )


def watched_metrics(request: CompareRequest) -> tuple[str, ...]:
    """The names of the metrics that will be judged, as far as they are known before the first run."""
    if request.metrics or request.target.bench is None:
        return request.metrics
    return tuple(metric.name for metric in benchmark_for(request.target).metrics if metric.tolerance is not None)


def question_after(request: CompareRequest, record: ComparisonRecord, budget: int | None) -> FindRequest | None:
    """The search for whatever regressed. Unless the user gave a `budget`, it has the larger one of `find`."""
    regressed = [each for each in record.comparisons if is_regression(each)]
    if not regressed:
        return None
    regressed = [each for each in regressed if each.metric.tolerance is not None] or regressed
    if any(isinstance(each.head, Failure) for each in regressed):
        regressed = regressed[:1]  # each would find the same failure
    names = tuple(each.metric.name for each in regressed)
    settings = replace(request.settings, max_measurements=budget or Settings.max_measurements)
    # A search gives its direction to every metric that is named, which a comparison without --metric did not.
    agrees = all(each.metric.direction is request.direction for each in regressed)
    direction = request.direction if agrees else None
    return FindRequest(record.base.id, record.head.id, request.target, names, direction, settings)


def _judged(
    metrics: Sequence[Metric], settings: Settings, run: Callable[[int], Measurement], turns: int
) -> tuple[Comparison, ...]:
    def measure(side: int) -> Mapping[str, Reading]:
        measurement = run(side)
        return {metric.name: reading(side, measurement, metric) for metric in metrics}

    return comparison.compare(measure, metrics, replace(settings, max_measurements=turns))


def _in_one_environment(
    experiment: Experiment, base: Revision, head: Revision, ends: tuple[Measurement, Measurement]
) -> _Sides:
    own = experiment.placement_of(base), experiment.placement_of(head)
    old, new = (choice.installation.environment for choice in own)
    if old.key == new.key:
        return _Sides(own, ends)
    moved = old.differences(new)
    # A revision that fails with the dependencies it asks for is broken, however well it runs with others.
    if not any(end.failure for end in ends):
        experiment.observer.say(f"the two sides got different environments ({moved}); trying both in one")
        for choices in experiment.common_placements(base, head):
            runs = experiment.measure(base, choices[0]), experiment.measure(head, choices[1])
            if not any(run.failure for run in runs):
                note = f"The dependencies differ ({moved}). Both sides ran in one environment, so only code is judged."
                return _Sides(choices, runs, note)
    return _Sides(own, ends, f"The two sides ran in different environments ({moved}), which may be the cause.")


def _in_doubt(seen: Comparison) -> Comparison:
    """A head answers for its environment only if it asked for other dependencies."""
    if seen.outcome is not Outcome.WORSE:
        return seen
    return replace(seen, outcome=Outcome.UNCLEAR, reason="it is worse, but the two sides ran in different environments")


def _failed_at_times(experiment: Experiment, revision: Revision) -> str:
    runs = [run for run in experiment.measurements if run.revision == revision.id]
    broken = [run for run in runs if run.failure or not all(map(math.isfinite, run.metrics.values()))]
    if not 0 < len(broken) < len(runs):
        return ""
    what = broken[0].failure.text if broken[0].failure else "a value that is not finite"
    return f"{len(broken)} of {len(runs)} runs of {revision.label} failed: {what}"


def _divergence(history: History, base: Revision, head: Revision) -> str:
    fork = history.merge_base(base, head) if isinstance(history, GitHistory) else None
    if fork is None or fork.id in (base.id, head.id):
        return ""
    return f"The base has commits that the head lacks. To judge the head's own, compare it with {fork.label}."
