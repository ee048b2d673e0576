"""Which of the journal's runs still hold."""

from collections.abc import Sequence
from functools import cache

from trainbisect.runner.inputs import file_digest
from trainbisect.store.journal import JournalRun
from trainbisect.values.measurement import ALWAYS_MEASURED, Measurement
from trainbisect.values.metric import is_varying_cost
from trainbisect.values.workload import Workload


class Reusable:
    """Its methods return positions among the runs."""

    def __init__(self, runs: Sequence[JournalRun], workload: Workload) -> None:
        self._runs, self._workload = runs, workload
        now = cache(file_digest)
        # An edited input voids its whole call: a run that failed early may not have got as far as reading that file.
        edited = (run for run in runs if any(now(path) != old for path, old in run.measurement.inputs.items()))
        self._outdated = set(map(_call, edited))

    def among_first(self, count: int) -> list[int]:
        """Other searches' runs. Their failures are left out, as the network or a GPU may have been down."""
        runs = self._runs[:count]
        return [at for at, works in enumerate(self._worked(runs)) if works and _call(runs[at]) not in self._outdated]

    def of_search(self, search: str) -> list[int] | None:
        """An interrupted search's own runs, less the failures to be tried again. None if an input was edited."""
        places = [at for at, run in enumerate(self._runs) if run.search == search]
        runs = [self._runs[at] for at in places]
        if not self._outdated.isdisjoint(map(_call, runs)):
            return None
        kept: list[int] = []
        recovered: set[object] = set()  # the calls, and the revisions in them, of which a later run worked
        for at, run, works in reversed(list(zip(places, runs, self._worked(runs), strict=True))):
            same_run = (_call(run), run.measurement.revision, run.context)
            if works:
                recovered |= {_call(run), same_run}
            # The failures that a call ended in may be why it ended. And a missing dependency may have been installed.
            if (same_run if _lacks_setup(run.measurement) else _call(run)) in recovered:
                kept.append(at)
        return kept[::-1]

    def _worked(self, runs: Sequence[JournalRun]) -> list[bool]:
        """A script may catch an error and exit with 0, so a run without its metrics has failed too."""
        printing = any(_printed(run.measurement) for run in runs)

        def worked(run: Measurement) -> bool:
            metrics = map(self._workload.metric, self._workload.wanted)
            wanted = (metric.name for metric in metrics if not (run.lacks_costs and is_varying_cost(metric)))
            complete = all(map(run.has, wanted)) and (_printed(run) or run.lacks_costs or not printing)
            return run.failure is None and (complete or run.stopped_after is not None)

        return [worked(run.measurement) for run in runs]


def _call(run: JournalRun) -> str:
    return run.measurement.timing_group.call


def _printed(measurement: Measurement) -> bool:
    return any(name not in ALWAYS_MEASURED for name in measurement.metrics)


def _lacks_setup(measurement: Measurement) -> bool:
    return measurement.failure is not None and not measurement.failure.is_evidence and not measurement.drawn_against
