"""`run --find`: bisects each new step in the results, and stores the searches beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.commands.find import find
from trainbisect.commands.sweep.new_steps import CommitSpan, NewStep, WatchedSeries, next_search
from trainbisect.commands.sweep.swept import SweptSeries
from trainbisect.store.searches import load_searches, save_search
from trainbisect.values.measurement import Machine
from trainbisect.values.options import FindRequest, Options, SweepRequest, WorkloadOptions
from trainbisect.values.progress import Observer
from trainbisect.values.records.redacted import redacted
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.records.sweep import StoredStep, SweepRecord, UnsearchedStep


def with_searches(record: SweepRecord, request: SweepRequest, swept: SweptSeries, observer: Observer) -> SweepRecord:
    """The steps are found anew after each search, since it may explain others than those it was made for."""
    revisions = list(dict.fromkeys(task.revision for task in record.tasks))
    earlier, unreadable = load_searches(swept.folder)
    if request.options.run.fresh:
        measured_again = {revision.id for revision in revisions}
        earlier = [search for search in earlier if search.bad.id not in measured_again]
    made: list[SearchRecord] = []
    tried: dict[tuple[object, ...], str | None] = {}  # with the error, if the search could not run
    while True:
        watched = swept.watched([*made, *earlier])
        steps = [step for series in watched for step in series.new_steps(request.options.verdict.min_effect)]
        waiting = [step for step in steps if _key(step) not in tried]
        if not waiting or len(made) >= request.max_searches:
            break
        span, together = next_search(waiting)
        error = None
        try:
            made.append(_search(span, together, request.options, swept, observer))
        except (SetupError, OSError) as cause:
            error = str(cause)
            observer.say(f"the search could not run: {error}")
        tried |= dict.fromkeys(map(_key, together), error)
    left = sorted((step for step in steps if step in waiting or tried[_key(step)]), key=lambda step: step.urgency)
    return replace(
        record,
        find=True,
        searches=tuple(made),
        unsearched=tuple(dict.fromkeys(UnsearchedStep(step.stored, tried.get(_key(step))) for step in left)),
        still_open=tuple(step for series in watched for step in _still_open(series, made, left)),
        compared=bool(swept.compared()),
        never_ran=tuple(swept.never_ran()),
        notes=(*swept.notes(revisions), *(f"{file.path} was left out: {file.reason}." for file in unreadable)),
    )


def _key(step: NewStep) -> tuple[object, ...]:
    return step.watched.configuration, step.change.series.metric.name, step.span


def _search(
    span: CommitSpan, steps: Sequence[NewStep], options: Options, swept: SweptSeries, observer: Observer
) -> SearchRecord:
    configuration, series = steps[0].watched.configuration, steps[0].change.series
    good, bad = (steps[0].watched.timeline.revisions[place] for place in (span.good, span.bad))
    # They share one limit on runs, which a noisy metric can use up.
    metrics = sorted((step.change.series.metric for step in steps), key=lambda metric: bool(metric.noisy))
    names = tuple(dict.fromkeys(metric.name for metric in metrics))
    observer.say(f"{configuration}: searching {good.label}..{bad.label} for the step in {', '.join(names)}")
    options = replace(
        options,
        workload=WorkloadOptions(bench=configuration.bench, params=configuration.params),
        verdict=replace(options.verdict, metrics=names),
    )
    found = find(FindRequest(good.id, bad.id, options), observer)
    machine = _machine_of(found, series.machine, swept)
    found = redacted(replace(found, machine=machine, benchmark_version=series.version, env_name=series.env_name))
    save_search(swept.folder, found)
    return found


def _machine_of(search: SearchRecord, of_the_step: str, swept: SweptSeries) -> Machine:
    """The workers' machine as the results name it, by which the site matches a timing with its search."""
    hosts = {each.timing_group.worker.host for each in search.measurements}
    used = [name for name in swept.machines if swept.hosts[name] in hosts]
    return swept.machines[used[0] if used and of_the_step not in used else of_the_step]


def _still_open(series: WatchedSeries, made: Sequence[SearchRecord], left: Sequence[NewStep]) -> Iterator[StoredStep]:
    """What the rest of the report tells is left out."""
    told = [step.span for step in left if step.watched is series]
    told += [series.span_of(search) for search in series.searches if any(search is each for each in made)]
    for regression in series.analysis.regressions:
        cause = regression.cause
        if not (regression.fix or any(map(series.span_of(cause).overlaps, told))):
            yield series.stored(cause)
