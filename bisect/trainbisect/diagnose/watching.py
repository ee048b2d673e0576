"""Makes an explanation's runs: within a time limit, and never mistaking a fault of the watching for the revision's."""

import time
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.errors import NotPossible
from trainbisect.base.formatting import duration_text
from trainbisect.diagnose.incidents import incidents_of
from trainbisect.diagnose.profile.frames import FrameNames
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.profile import Incident
from trainbisect.values.workload import Watchers, Workload

_MOST_SECONDS = 600  # for one run, where the explanation as a whole has no limit
_FEWEST_PLAIN_STEPS = 12


class NotWatched(NotPossible):
    """It says nothing about a revision."""


@dataclass(frozen=True)
class WatchedRun:
    side: Side
    measurement: Measurement
    failure: Failure | None  # the revision's own. A run that the probe ended has none, though it may give no metric
    events: ProbeEvents
    names: FrameNames  # of use only until the next run
    incidents: list[Located[Incident]]


class Watching:
    def __init__(self, experiment: Experiment, seconds: float | None = None) -> None:
        """`seconds` is the limit for all of its runs together."""
        self.experiment = experiment
        self.runs: list[WatchedRun] = []
        self._seconds, self._began = seconds, time.monotonic()
        self._plain_failures: dict[tuple[str, str], set[str]] = {}  # their signatures, by revision and environment
        for run in (each for each in experiment.measurements if not each.warm):
            known = self._plain_failures.setdefault((run.revision, run.environment), set())
            known.update([run.failure.signature] if run.failure else [])

    @property
    def seconds_left(self) -> float:
        return float("inf") if self._seconds is None else self._seconds - (time.monotonic() - self._began)

    def run(self, side: Side, doing: str, watchers: Watchers, workload: Workload | None = None) -> WatchedRun:
        experiment, label = self.experiment, side.revision.label
        workload, limit = workload or experiment.workload.in_full(), self._limit()
        experiment.observer.say(f"{doing} {label}")
        measurement, events = experiment.observe(side, {**watchers, "incidents.watcher": {}}, workload, timeout=limit)
        names = FrameNames(experiment.source_of(side.revision), events, workload.working_folder or Path.cwd())
        failure = None if events.of_kind("ended") else measurement.failure
        run = WatchedRun(side, measurement, failure, events, names, incidents_of(events, failure, names))
        if failure and failure.kind is FailureKind.TIMEOUT:
            self._limit()
            if failure.signature not in self._plain_failures.get(_key(side), ()):
                raise NotWatched(f"the watched run of {label} was {failure.text}")
        if failure and failure.is_evidence and failure.signature not in self._failures_unwatched(side, measurement):
            raise NotWatched(f"{label} failed only while it was watched: {failure.text}")
        self.runs.append(run)
        return run

    def _limit(self) -> float:
        if self._seconds is None:
            return _MOST_SECONDS
        if self.seconds_left <= 0:
            raise NotWatched(f"its {duration_text(self._seconds)} were up; --explain-seconds gives it more")
        return self.seconds_left

    def _failures_unwatched(self, side: Side, watched: Measurement) -> set[str]:
        if _key(side) not in self._plain_failures:
            self.experiment.observer.say(f"running {side.revision.label} unwatched, to see whether it fails then too")
            steps = max(_FEWEST_PLAIN_STEPS, watched.failed_by_step or 0)
            workload = self.experiment.workload.in_full().cut_short(steps)
            failure = self.experiment.observe(side, {}, workload, timeout=self._limit())[0].failure
            self._plain_failures[_key(side)] = {failure.signature} if failure else set()
        return self._plain_failures[_key(side)]


def _key(side: Side) -> tuple[str, str]:
    return side.revision.id, side.choice.environment.key
