"""Takes the shortcuts that pay for a search."""

from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.prior import prior_for
from trainbisect.blame.shortcuts.warm_search import WarmSearch
from trainbisect.search.equality import same
from trainbisect.search.types import Settings

# Below these, starting a warm process or tracing two runs costs more than it saves.
_SHORTEST_FOR_WARM = 8
_SHORTEST_FOR_TRACING = 64
_QUICKEST_SECONDS = 1.0
# Above this, imports are a small part of a run.
_SLOWEST_FOR_WARM_SECONDS = 60.0
# A forked child can hang on a lock that another thread held. It should be quicker than a cold run, so this is generous.
_WARM_TIMEOUT_IN_COLD_RUNS = 4


def take_shortcuts(readings: Readings, settings: Settings) -> list[float] | None:
    """Returns a weight for each candidate, if any. Cold runs of the likely culprits are left in the experiment."""
    experiment, revisions = readings.experiment, readings.revisions
    if not experiment.executor.local.takes_shortcuts or len(revisions) <= _SHORTEST_FOR_WARM:
        return None
    if not settings.max_measurements:
        return None
    known = readings.known()
    ends = [[each.value for each in known if each.position == end] for end in (0, len(revisions) - 1)]
    # The first runs, which a resumed search has too, so that it decides in the same way.
    seconds = [each.seconds for each in experiment.measurements[:2]]
    if not all(ends) or min(seconds) < _QUICKEST_SECONDS or same(ends[0][0], ends[1][0]):
        return None
    timeout = _WARM_TIMEOUT_IN_COLD_RUNS * max(seconds)
    try:
        traceable = readings.choices is None and revisions[-1].is_commit and len(revisions) > _SHORTEST_FOR_TRACING
        prior = prior_for(experiment, revisions, timeout) if traceable else None
        if not readings.metric.noisy and min(seconds) <= _SLOWEST_FOR_WARM_SECONDS:
            WarmSearch(experiment, revisions, readings.metric, readings.choices, timeout).run(settings, prior)
    finally:
        for worker in experiment.executor.all_workers:
            worker.stop_warm_processes()
    return prior
