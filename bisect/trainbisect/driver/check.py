"""`check`: is the commit that is checked out like the good end, or like the bad one?"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from trainbisect.driver.assembly import history_for, laboratory_for, workload_for
from trainbisect.driver.ends import measure_ends, metrics_at
from trainbisect.driver.inquiry import Inquiry
from trainbisect.driver.laboratory import Laboratory
from trainbisect.driver.observer import Observer
from trainbisect.driver.screening import screen
from trainbisect.driver.target import Target
from trainbisect.errors import SetupError
from trainbisect.measure.workload import ALWAYS_MEASURED
from trainbisect.search.likeness import Likeness, resembles
from trainbisect.search.terms import Settings
from trainbisect.values.metric import Value
from trainbisect.values.revision import History, Revision
from trainbisect.values.verdict import Verdict


@dataclass(frozen=True)
class Judgement:
    revision: Revision
    likeness: Likeness
    reason: str = ""


def check(
    like: str, unlike: str, target: Target, metrics: Sequence[str], settings: Settings, observer: Observer, fresh: bool
) -> Judgement:
    """`like` and `unlike` are two revisions, or two values of the metric."""
    target.require_one_worker("check")
    if len(metrics) > 1:
        raise SetupError("check judges one metric", next_step="give --metric once")
    target = replace(target, repo=target.repo or ".")
    workload = workload_for(target, metrics)
    # Timings from earlier steps of the bisection say nothing about the machine's speed now.
    fresh = fresh or not metrics or bool(workload.metric(metrics[0]).noisy)
    with closing(history_for(target)) as history:
        head = history.resolve("HEAD")
        laboratory = laboratory_for(target, history, workload, observer, fresh)
        if values := _as_values(history, like, unlike):
            return _against_values(laboratory, head, *values, metrics)
        return _against_revisions(
            Inquiry(laboratory, settings), history.resolve(like), head, history.resolve(unlike), metrics
        )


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


def _against_values(
    laboratory: Laboratory, head: Revision, good: float, bad: float, metrics: Sequence[str]
) -> Judgement:
    if not metrics or resembles([], good, bad) is Likeness.NEITHER:
        raise SetupError(
            "two different values, and their metric, are needed", next_step="--like 100 --unlike 70 --metric NAME"
        )
    values: list[Value] = []
    while (likeness := resembles(values, good, bad)) is Likeness.UNSURE:
        measurement = laboratory.measure(head)
        if measurement.failure is not None:
            return Judgement(head, Likeness.NEITHER, measurement.failure.text)
        if metrics[0] not in measurement.metrics:
            return Judgement(head, Likeness.NEITHER, f"it gave no {metrics[0]}, only {', '.join(measurement.metrics)}")
        values.append(measurement.value(metrics[0]))
    return Judgement(head, likeness, "it is near neither value" if likeness is Likeness.NEITHER else "")


def _against_revisions(
    inquiry: Inquiry, good: Revision, head: Revision, bad: Revision, metrics: Sequence[str]
) -> Judgement:
    laboratory = inquiry.laboratory
    ends = measure_ends(laboratory, good, bad, metrics)
    candidates = [laboratory.workload.metric(name) for name in metrics or metrics_at(ends)]
    if not metrics:
        differing, _ = screen(inquiry, [good, bad], ends, candidates)
        candidates = [metric for metric in differing if metric.name not in ALWAYS_MEASURED] or differing
    if len(candidates) != 1:
        names = ", ".join(metric.name for metric in candidates) or "nothing"
        raise SetupError(f"{good.label} and {bad.label} differ in {names}", next_step="choose one metric with --metric")
    if head.id in (good.id, bad.id):
        return Judgement(head, Likeness.GOOD if head.id == good.id else Likeness.BAD)
    finding = inquiry.locate([good, head, bad], candidates[0])
    if finding.verdict is Verdict.NO_CHANGE:
        raise SetupError(
            f"{candidates[0].name} is the same at {good.label} and {bad.label}",
            next_step="other revisions for --like and --unlike, or another --metric",
        )
    if finding.verdict is Verdict.INCONCLUSIVE:
        return Judgement(head, Likeness.NEITHER, finding.reason)
    # With a step on each side of it, the larger one is the change being looked for.
    largest = max(finding.steps, key=lambda step: step.share or 0)
    return Judgement(head, Likeness.BAD if largest.suspects == (1,) else Likeness.GOOD)
