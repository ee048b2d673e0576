"""`check`: is the commit that is checked out like the good end, or like the bad one?"""

from dataclasses import dataclass, replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.doubts import files_read, own_copy_advice
from trainbisect.blame.screening import Screening
from trainbisect.experiment.ends import measure_ends, metrics_at
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.leftovers import refuse_leftovers, refuse_uneven_leftovers
from trainbisect.experiment.opening import open_experiment
from trainbisect.search.classification import Classification, classify
from trainbisect.search.types import Settings
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.measurement import ALWAYS_MEASURED
from trainbisect.values.metric import Metric, Value
from trainbisect.values.options import HistoryOptions, Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Verdict
from trainbisect.values.revision import Revision
from trainbisect.workloads.choice import workload_for


@dataclass(frozen=True)
class CheckResult:
    revision: Revision
    classification: Classification
    reason: str = ""


def check(like: str, unlike: str, options: Options, observer: Observer) -> CheckResult:
    """`like` and `unlike` are two revisions, or two values of the metric."""
    options.run.require_one_worker("check")
    metrics, repo = options.verdict.metrics, options.history.repo or "."
    if len(metrics) > 1:
        raise SetupError("check judges one metric", next_step="give --metric once")
    # Timings from earlier steps of the bisection say nothing about the machine's speed now.
    timed = not metrics or bool(workload_for(options.workload, metrics, repo).metric(metrics[0]).noisy)
    run = replace(options.run, fresh=options.run.fresh or timed)
    options = replace(options, history=HistoryOptions(repo), run=run)
    budget = Budget(options.verdict.max_measurements or Settings.max_measurements)
    with open_experiment(options, budget, observer) as experiment:
        history = experiment.history
        head = history.resolve("HEAD")
        if values := _as_values(history, like, unlike):
            if options.workload.asv:  # its suite would be that of each checkout, and the two values are of one
                raise SetupError("with --asv, check needs two revisions", next_step="--like GOOD --unlike BAD")
            return _against_values(experiment, head, *values)
        bisector = Bisector(experiment, options.verdict)
        return _against_revisions(bisector, history.resolve(like), head, history.resolve(unlike))


def _as_values(history: History, like: str, unlike: str) -> tuple[float, float] | None:
    try:
        values = float(like), float(unlike)
    except ValueError:
        return None
    try:  # tags such as 1.0 look like numbers
        history.resolve(like), history.resolve(unlike)
    except SetupError:
        return values
    return None


def _against_values(experiment: Experiment, head: Revision, good: float, bad: float) -> CheckResult:
    metrics = experiment.workload.wanted
    if len(metrics) != 1 or classify([], good, bad) is Classification.NEITHER:
        raise SetupError(
            "two different values, and their metric, are needed", next_step="--like 100 --unlike 70 --metric NAME"
        )
    values: list[Value] = []
    while (classification := classify(values, good, bad)) is Classification.UNSURE:
        measurement = experiment.measure(head)
        if not values:
            refuse_leftovers(experiment, [head])
        _refuse_fixed(experiment, experiment.history.from_another_revision(head, measurement.inputs))
        if measurement.failure is not None:
            return CheckResult(head, Classification.NEITHER, measurement.failure.text)
        if metrics[0] not in measurement.metrics:
            reason = f"it gave no {metrics[0]}, only {', '.join(measurement.metrics)}"
            return CheckResult(head, Classification.NEITHER, reason)
        values.append(measurement.value(metrics[0]))
    reason = "it is near neither value" if classification is Classification.NEITHER else ""
    return CheckResult(head, classification, reason)


def _against_revisions(bisector: Bisector, good: Revision, head: Revision, bad: Revision) -> CheckResult:
    experiment, metrics = bisector.experiment, bisector.options.metrics
    ends = measure_ends(experiment, good, bad)
    _require_own_files(experiment, good, head, bad)
    candidates = [experiment.metric(name) for name in experiment.workload.wanted or metrics_at(ends)]
    if not metrics:
        differing: list[Metric] = []
        for metric in Screening(bisector, good, bad, ends, candidates).differing(lambda: bool(differing)):
            differing.append(metric)
        candidates = [metric for metric in differing if metric.name not in ALWAYS_MEASURED] or differing
    if len(candidates) != 1:
        if not candidates:
            refuse_leftovers(experiment, [good, bad])
        names = ", ".join(metric.name for metric in candidates) or "nothing"
        raise SetupError(f"{good.label} and {bad.label} differ in {names}", next_step="choose one metric with --metric")
    if head.id in (good.id, bad.id):
        return CheckResult(head, Classification.GOOD if head.id == good.id else Classification.BAD)
    result = bisector.locate([good, head, bad], candidates[0])
    _require_own_files(experiment, good, head, bad)
    if result.verdict is Verdict.NO_CHANGE:
        refuse_leftovers(experiment, [good, bad])
        raise SetupError(
            f"{candidates[0].name} is the same at {good.label} and {bad.label}",
            next_step="other revisions for --like and --unlike, or another --metric",
        )
    if result.verdict is Verdict.INCONCLUSIVE:
        return CheckResult(head, Classification.NEITHER, result.reason)
    refuse_uneven_leftovers(experiment, [good, head, bad])
    # With a step on each side of it, the larger one is the change being looked for.
    largest = max(result.steps, key=lambda step: step.share or 0)
    return CheckResult(head, Classification.BAD if largest.suspects == (1,) else Classification.GOOD)


def _require_own_files(experiment: Experiment, good: Revision, head: Revision, bad: Revision) -> None:
    history, read = experiment.history, files_read(experiment)
    _refuse_fixed(experiment, history.edited_among(good, bad, read) or history.edited_among(good, head, read))


def _refuse_fixed(experiment: Experiment, edited: list[str]) -> None:
    """git bisect reads only the exit status, so a warning would not keep it from naming the wrong commit."""
    if names := experiment.working_files.unasked(edited):
        raise SetupError(
            f"{listed(names, most=3)} differs between the revisions, but every run used your working tree's copy",
            next_step=own_copy_advice(names),
        )
