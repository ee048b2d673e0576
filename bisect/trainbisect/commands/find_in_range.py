"""One search of one range, from the request to the record."""

import time
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import partial
from operator import itemgetter

from trainbisect.base.formatting import counted
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.range_search import search_range
from trainbisect.commands.next_search import into_commits
from trainbisect.commands.repeat import lasting_find_command
from trainbisect.commands.repro.drafting import draft_reproduction
from trainbisect.config.machine import this_machine
from trainbisect.diagnose.diagnosis import diagnose
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.experiment.devices import device_notes, device_of
from trainbisect.experiment.leftovers import refuse_leftovers, refuse_uneven_leftovers
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.replay import Replay
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.measurement import steps_of
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import SearchRecord, Verdict


def find_in_range(request: FindRequest, budget: Budget, observer: Observer) -> SearchRecord:
    record, replay = search_part(request, budget, observer)
    finish_searches([replay], request, budget, record)
    return record


def finish_searches(replays: Sequence[Replay], request: FindRequest, budget: Budget, record: SearchRecord) -> None:
    """Until this is called, the same command resumes these searches."""
    if budget.interrupted:
        return
    undecided = record.verdict is Verdict.INCONCLUSIVE
    # A search also gives up where it sees that the limit will not suffice. One that met failures starts afresh.
    gave_up = undecided and not any(each.failure for each in record.measurements)
    for replay in replays:
        replay.finish(wanted_more=gave_up or (budget.left < 2 and (undecided or request.hunks)))


def search_part(
    request: FindRequest, budget: Budget, observer: Observer, given: tuple[History, EnvironmentPool] | None = None
) -> tuple[SearchRecord, Replay]:
    """For a command that may go on to further searches."""
    started = time.monotonic()
    with open_experiment(request.options, budget, observer, given) as experiment:
        history, recorder = experiment.history, experiment.recorder
        revisions = history.between(request.good, request.bad)
        good, bad = revisions[0], revisions[-1]
        observer.say(f"{counted(len(revisions) - 1, bad.noun)} after {good.label}, up to {bad.label}")
        if not_resumed := experiment.begin_search(good, bad):
            observer.say(not_resumed)
        bisector = Bisector(experiment, request.options.verdict)
        found = search_range(bisector, revisions)
        measurements, reused = tuple(recorder.measurements), recorder.reused
        next_command, advice = into_commits(request, history, revisions, found.changes)
        measured = sorted((found.places[each] for each in {run.revision for run in measurements}), key=itemgetter(0))
        if not budget.interrupted:
            refuse = refuse_uneven_leftovers if found.changes else refuse_leftovers
            refuse(experiment, [revision for _, revision in measured])
        from_journal = sum(run.seconds for run in measurements if not experiment.is_fresh(run))
        pair_of = partial(found.pair_of, experiment=experiment, revisions=revisions)
        changes = diagnose(bisector, request, found, pair_of, time.monotonic() - started + from_journal)
        notes = [*(note for each in measurements for note in each.notes), *found.notes, *advice, not_resumed]
        notes += experiment.notes
        notes += device_notes(measurements, any(each.noise or each.metric.noisy for each in found.outcomes))
        configuration = experiment.workload.configuration
        record = SearchRecord(
            verdict=found.verdict,
            history=history.name,
            workload=experiment.workload.description,
            benchmark=configuration.bench if configuration else None,
            params=configuration.params if configuration else {},
            good=good,
            bad=bad,
            length=len(revisions) - 1,
            measured=tuple(measured),
            outcomes=found.outcomes,
            changes=tuple(changes),
            measurements=measurements,
            reused=reused,
            seconds=time.monotonic() - started,
            finished=datetime.now(timezone.utc),
            machine=this_machine(),
            environments=tuple(recorder.environments.values()),
            command=lasting_find_command(request, history, good, bad),
            next_command=next_command,
            notes=tuple(dict.fromkeys(filter(None, notes))),
            hunk_runs=recorder.count - len(measurements),
            hunk_runs_reused=recorder.reused - reused,
            device=device_of(measurements),
            steps=steps_of(measurements),
        )
        if request.repro:
            draft_reproduction(experiment, request.options, record, pair_of, request.repro)
    return record, experiment.replay
