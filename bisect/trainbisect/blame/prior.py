"""Weighs the commits of a range as suspects. It only steers the search."""

import contextlib
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.digest import digest
from trainbisect.blame.count_steps import where_a_count_moves
from trainbisect.blame.tracing import trace
from trainbisect.config.folders import cache_folder
from trainbisect.experiment.counts import lacks_counts
from trainbisect.experiment.launching import Launching
from trainbisect.search.equality import same
from trainbisect.search.types import Prior
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import is_speed, is_varying_cost
from trainbisect.values.revision import Revision

_SCHEMA = 1
# Most commits that touch an imported file only add to it; one that edits a function that runs is far likelier.
_UNUSED, _LOADED, _CALLED = 1.0, 10.0, 200.0
_COUNTED = 1e5  # for the commit at which a count moves, where a speed has moved too
_SHORTEST_FOR_COUNTING = 8
_SHORTEST_FOR_TRACING = 64  # in a shorter range, a traced run costs more than it saves
_USUAL_PROOF = 7  # runs


def prior_for(launching: Launching, revisions: Sequence[Revision], culprits: Collection[str]) -> Prior:
    """The culprits of other metrics come first. Without one, the commits that edit code that the workload runs do.

    For a speed, the commit at which a count moves comes before them all.
    """
    if any(revision.id in culprits for revision in revisions[1:]):
        return [float(revision.id in culprits) for revision in revisions[1:]]
    experiment, by_id = launching.experiment, {end.id: end for end in (revisions[0], revisions[-1])}
    runs = {run.revision: run for run in reversed(experiment.measurements) if run.revision in by_id and not run.warm}
    metric = launching.needed[0]
    if len(runs) < 2 or not experiment.executor.local.takes_shortcuts:
        return None
    is_traced = revisions[-1].is_commit and len(revisions) > _SHORTEST_FOR_TRACING
    is_counted = len(revisions) > _SHORTEST_FOR_COUNTING and all(map(lacks_counts, runs.values()))
    is_counted &= is_speed(metric.name, metric.unit) and is_varying_cost(metric)
    good, bad = (runs[end].value(metric.name) for end in by_id)
    if not (is_traced or is_counted) or same(good, bad):
        return None
    # Kept, so that a search that is resumed takes the same path and finds its runs in the journal.
    name = digest(experiment.workload.fingerprint, *by_id, *(["counted"] if is_counted else []))
    path = cache_folder() / "priors" / f"{name}.json"
    if (kept := _kept(path, len(revisions) - 1)) or not experiment.budget.left:
        return kept
    # One that works shows more, and the quicker costs less.
    by_merit = sorted(runs.values(), key=lambda run: (run.failure is not None, run.seconds))
    traced = _by_code_that_runs(launching, revisions, [by_id[run.revision] for run in by_merit]) if is_traced else None
    if not (traced or is_counted):
        return None
    weights = traced or [_UNUSED] * (len(revisions) - 1)
    if is_counted and (at := where_a_count_moves(experiment, revisions, weights)):
        weights[at - 1] = _COUNTED
    write_file(path, json.dumps({"schema": _SCHEMA, "weights": weights}))
    return weights


def _kept(path: Path, length: int) -> Prior:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(path.read_text())
        if kept["schema"] == _SCHEMA and len(kept["weights"]) == length:
            return [weight if weight in (_LOADED, _CALLED, _COUNTED) else _UNUSED for weight in kept["weights"]]
    return None


def _by_code_that_runs(
    launching: Launching, revisions: Sequence[Revision], ends: Sequence[Revision]
) -> list[float] | None:
    """`ends` are tried in turn, until one gives a trace."""
    experiment, warm = launching.experiment, launching.start_for(Evidence.HINT, _USUAL_PROOF)
    # One end is enough: a commit that adds or removes a call also edits the caller, which runs at both.
    for end in ends:
        experiment.observer.say(f"tracing {end.label}, to see which code runs")
        if (traced := trace(experiment, experiment.selector.side(end), warm)).files:
            break
    else:
        return None
    called = {
        path: {part for span in file.called for part in span.name.split(".")} for path, file in traced.files.items()
    }
    data = traced.data
    edits = experiment.history.edits(revisions[0], revisions[-1], {*called, *data})
    weights = [_weight(edits.get(revision.id, {}), called, data) for revision in revisions[1:]]
    experiment.observer.say(f"{weights.count(_CALLED)} of {len(weights)} commits edit code that runs; those come first")
    return weights


def _weight(edited: Mapping[str, set[str]], called: Mapping[str, set[str]], data: frozenset[str]) -> float:
    if any(path in data or functions & called.get(path, set()) for path, functions in edited.items()):
        return _CALLED
    return _LOADED if edited else _UNUSED
