"""`compare`: did anything regress between two revisions?"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.blame.batch_sizes import batch_size_note
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.doubts import files_read
from trainbisect.blame.draws import comparisons_over_seeds
from trainbisect.blame.packages import packages_note
from trainbisect.blame.pair_comparison import judge_pair
from trainbisect.blame.passed_over import passed_over, passed_over_note, unread_note
from trainbisect.blame.rounding import rounded_comparisons
from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.find import find
from trainbisect.commands.gate.accepting import Acceptance
from trainbisect.commands.gate.counts import moved_counts
from trainbisect.commands.gate.metrics import broken_metric, chosen_metrics
from trainbisect.commands.gate.untried import unproved_lapses, why_untried
from trainbisect.commands.repeat import compare_command
from trainbisect.commands.upgrade.pair import OpenedPair, open_pair
from trainbisect.config.machine import this_machine
from trainbisect.experiment.devices import device_notes, device_of
from trainbisect.experiment.ends import Ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.leftovers import refuse_leftovers, refuse_uneven_leftovers
from trainbisect.experiment.lengths import Lengths
from trainbisect.experiment.pairs import Pair, aligned, as_measured, is_aligned, is_confounded
from trainbisect.values.budget import Budget
from trainbisect.values.change import Outcome
from trainbisect.values.history import History
from trainbisect.values.measurement import Measurement, steps_of
from trainbisect.values.metric import Failure, Metric
from trainbisect.values.options import CompareRequest, FindRequest, VerdictOptions
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, GateVerdict, is_regression
from trainbisect.values.revision import Revision

# Somebody is waiting for a gate, so it gives up much sooner than a search.
MOST_MEASUREMENTS = 120


def compare(
    request: CompareRequest, observer: Observer, metrics: Sequence[Metric] = (), earlier: Sequence[Measurement] = ()
) -> ComparisonRecord:
    """A caller may choose the metrics and their tolerances itself, and hand in an earlier run of each side."""
    request = replace(request, options=with_default_repository(request.options))
    started, verdict = time.monotonic(), request.options.verdict
    # Always fresh: timings from another day say nothing about this one.
    options = replace(request.options, run=replace(request.options.run, fresh=True))
    budget = Budget(verdict.max_measurements or MOST_MEASUREMENTS, outlasts_interrupt=request.outlasts_interrupt)
    with open_pair((request.base, request.head), options, budget, observer) as opened:
        experiment, (base, head) = opened.experiment, opened.revisions
        history, workload = experiment.history, experiment.workload
        workload.refuse_as_gate()
        observer.watching(workload.wanted or [m.name for m in metrics or workload.metrics if m.tolerance is not None])
        if base.id == head.id:
            observer.say(f"both sides are {base.label}")
        experiment.uncommitted = history.uncommitted((base, head), ())
        lengths = Lengths(experiment, base, head)
        unproved: list[str] = []
        for ends in lengths.short():
            if broken := broken_metric(experiment, ends):
                record = _judged(replace(request, accept=()), opened, ends, [broken])
                if record.verdict is GateVerdict.REGRESSION or budget.left < len(ends):
                    break
                unproved = ["a short run of the head crashed or had a loss that is not finite, though not every time"]
        else:
            record = _judged(request, opened, lengths.whole(), metrics, earlier)
            record = replace(record, untried=(*record.untried, *unproved))
        record = replace(record, seconds=time.monotonic() - started)
    if request.find and not budget.interrupted:
        with budget.until_interrupted():
            return _with_search(record, request, observer)
    return replace(record, interrupted=budget.interrupted)


def _judged(
    request: CompareRequest,
    opened: OpenedPair,
    ends: Ends,
    metrics: Sequence[Metric],
    earlier: Sequence[Measurement] = (),
) -> ComparisonRecord:
    experiment, (base, head), options = opened.experiment, opened.revisions, request.options
    history, workload, budget, verdict = experiment.history, experiment.workload, experiment.budget, options.verdict
    pair, first_runs, note = _shared_environment(experiment, as_measured(experiment, base, head), ends)
    is_default = not (metrics or verdict.metrics)
    metrics = metrics or chosen_metrics(experiment, ends, verdict)
    runs, acceptance = experiment.measurements, Acceptance(experiment, base, head, request.accept, metrics)
    at_one_seed = judge_pair(experiment, pair, acceptance.to_judge, verdict, first_runs, earlier)
    over_seeds, seeds = comparisons_over_seeds(experiment, pair, at_one_seed, verdict.confidence)
    found, rounding = rounded_comparisons(over_seeds, runs)
    comparisons = _with_doubts(experiment, pair, list(map(acceptance.applied, found)))
    counts = moved_counts(experiment, pair, ends) if is_default else []
    uncommitted = history.uncommitted((base, head), files_read(experiment))
    untried = (*why_untried(experiment, pair, options, uncommitted, acceptance.files), *opened.untried)
    untried += tuple(unproved_lapses(experiment, pair, comparisons, acceptance.accepts_fewer_steps))
    judged = [metric.name for metric in metrics if metric.tolerance is not None]
    unjudged = None if workload.wanted or experiment.steps else passed_over(ends, judged)
    notes = [
        passed_over_note(unjudged),
        "" if workload.wanted else unread_note(ends[0]),
        rounding,
        seeds,
        batch_size_note(base, head, runs),
        _one_revision(base, head),
        _left_out(uncommitted),
        *(() if experiment.steps else acceptance.notes()),
        *opened.notes,
        *(_failed_at_times(experiment, end) for end in (base, head)),
        _divergence(history, base, head),
        *(note for each in runs for note in each.notes),
        *experiment.notes,
        *device_notes(runs, any(metric.noisy for metric in metrics)),
    ]
    notes.insert(0, _guilty_package(experiment, pair, comparisons, verdict) or note)
    notes.append("The comparison was interrupted, and this is what it knew by then." * budget.interrupted)
    return ComparisonRecord(
        history=history.name,
        workload=experiment.workload.description,
        base=base,
        head=head,
        comparisons=(*comparisons, *counts),
        confidence=verdict.confidence,
        measurements=experiment.recorder.count,
        seconds=0.0,
        machine=this_machine(),
        environments=tuple({side.choice.environment.key: side.choice.environment for side in pair}.values()),
        command=compare_command(request, history, base, head),
        notes=tuple(dict.fromkeys(filter(None, notes))),
        uncommitted=tuple(uncommitted),
        passed_over=unjudged,
        chosen_params=tuple(f"{name}={value}" for name, value in workload.chosen_params.items()),
        device=device_of(runs),
        untried=untried,
        steps=steps_of(runs),
        pairs=sum(run.partner is not None for run in runs),
    )


def _shared_environment(
    experiment: Experiment, own: Pair, ends: Sequence[Measurement]
) -> tuple[Pair, Sequence[Measurement], str]:
    """Where the two sides run, a first run of each there, and a note on it."""
    if is_aligned(experiment, own):
        return own, ends, _as_asked(own)

    def both_work(pair: Pair) -> list[Measurement] | None:
        if experiment.budget.left < len(pair):
            return None
        runs = [experiment.measure(side.revision, side.choice) for side in pair]
        return None if any(run.failure for run in runs) else runs

    moved = own.differences
    # A revision that fails with the dependencies it asks for is broken, however well it runs with others.
    if not any(end.failure for end in ends):
        experiment.observer.say(f"the two sides got different environments ({moved}); trying both in one")
        pair, runs = aligned(experiment, own, both_work)
        if runs and pair.after.revision.is_commit:
            return pair, runs, _as_asked(pair)
        if runs:
            note = f"The dependencies differ ({moved}). Both sides ran in one environment, so only code is judged."
            return pair, runs, note
    return own, ends, f"The two sides ran in different environments ({moved}), which may be the cause."


def _as_asked(pair: Pair) -> str:
    return f"Each side ran with the dependencies that it asks for ({pair.differences})." if pair.is_apart else ""


def _guilty_package(
    experiment: Experiment, pair: Pair, comparisons: Sequence[Comparison], options: VerdictOptions
) -> str:
    """For one regression, since each takes further runs. An exact metric takes the fewest."""
    regressed = sorted(filter(is_regression, comparisons), key=lambda each: bool(each.metric.noisy))
    if not (regressed and pair.is_apart and is_aligned(experiment, pair)):
        return ""
    return packages_note(
        Bisector(experiment, options), pair, regressed[0].metric, (regressed[0].base, regressed[0].head)
    )


def _with_doubts(experiment: Experiment, pair: Pair, comparisons: Sequence[Comparison]) -> tuple[Comparison, ...]:
    if not experiment.budget.interrupted:
        refuse = refuse_uneven_leftovers if any(map(is_regression, comparisons)) else refuse_leftovers
        refuse(experiment, [side.revision for side in pair])
    doubt, is_apart = "it is worse, but the two sides ran in different environments", is_confounded(experiment, pair)
    return tuple(
        replace(each, outcome=Outcome.UNCLEAR, reason=doubt) if is_apart and each.outcome is Outcome.WORSE else each
        for each in comparisons
    )


def _with_search(record: ComparisonRecord, request: CompareRequest, observer: Observer) -> ComparisonRecord:
    options = request.options
    regressed = [each for each in record.comparisons if is_regression(each)]
    if not regressed:
        return record
    regressed = [each for each in regressed if each.metric.tolerance is not None] or regressed
    if any(isinstance(each.head, Failure) for each in regressed):
        regressed = regressed[:1]  # each would find the same failure
    verdict = replace(options.verdict, metrics=tuple(each.metric.name for each in regressed))
    # These metrics are now named, so the user's direction would override theirs, which it did not do before.
    if any(each.metric.direction is not verdict.direction for each in regressed):
        verdict = replace(verdict, direction=None)
    try:
        asked = FindRequest(record.base.id, record.head.id, replace(options, verdict=verdict))
        search = find(replace(asked, outlasts_interrupt=request.outlasts_interrupt), observer)
        return replace(record, search=search, interrupted=search.interrupted)
    except SetupError as error:  # the regression stands, and must still be reported
        return replace(record, notes=(*record.notes, f"The search could not run: {error}"))


def _failed_at_times(experiment: Experiment, revision: Revision) -> str:
    runs = [run for run in experiment.measurements if run.revision == revision.id]
    broken = [run for run in runs if run.failure or not all(math.isfinite(each.value) for each in run.metrics.values())]
    if not 0 < len(broken) < len(runs):
        return ""
    what = broken[0].failure.text if broken[0].failure else "a value that is not finite"
    return f"{len(broken)} of {len(runs)} runs of {revision.label} failed: {what}"


def _one_revision(base: Revision, head: Revision) -> str:
    if base.id != head.id:
        return ""
    return f"Both sides are the {base.noun} {base.label}, so no change was judged. Name the one before it as the base."


def _left_out(uncommitted: Sequence[str]) -> str:
    if not uncommitted:
        return ""
    return f"Uncommitted edits to {listed(uncommitted, most=3)} were not compared. Commit them to have them judged."


def _divergence(history: History, base: Revision, head: Revision) -> str:
    fork = history.merge_base(base, head)
    if fork is None or fork.id in (base.id, head.id):
        return ""
    return f"The base has commits that the head lacks. To judge the head's own, compare it with {fork.label}."
