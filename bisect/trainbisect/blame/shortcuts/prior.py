"""Weighs the commits of a range by whether they edit code that the workload runs. It only steers the search."""

import contextlib
import json
from collections.abc import Mapping, Sequence

from trainbisect.base.atomic import write_file
from trainbisect.base.digest import digest
from trainbisect.blame.shortcuts.tracing import trace
from trainbisect.config.folders import cache_folder
from trainbisect.experiment.experiment import Experiment
from trainbisect.values.measurement import WarmStart
from trainbisect.values.revision import Revision

_SCHEMA = 1
# Most commits that touch an imported file only add to it; one that edits a function that runs is far likelier.
_UNUSED, _LOADED, _CALLED = 1.0, 10.0, 200.0


def prior_for(
    experiment: Experiment, revisions: Sequence[Revision], ends: Sequence[Revision], warm: WarmStart | None
) -> list[float] | None:
    """`ends` are tried in turn, until one gives a trace."""
    # Kept, so that a search that is resumed takes the same path and finds its runs in the journal.
    name = digest(experiment.workload.fingerprint, revisions[0].id, revisions[-1].id)
    path = cache_folder() / "priors" / f"{name}.json"
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(path.read_text())
        if kept["schema"] == _SCHEMA and len(kept["weights"]) == len(revisions) - 1:
            return [weight if weight in (_LOADED, _CALLED) else _UNUSED for weight in kept["weights"]]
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
    write_file(path, json.dumps({"schema": _SCHEMA, "weights": weights}))
    return weights


def _weight(edited: Mapping[str, set[str]], called: Mapping[str, set[str]], data: frozenset[str]) -> float:
    if any(path in data or functions & called.get(path, set()) for path, functions in edited.items()):
        return _CALLED
    return _LOADED if edited else _UNUSED
