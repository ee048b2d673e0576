"""Decides which of the journal's measurements still hold, and hands each out once."""

from collections import defaultdict, deque

from trainbisect.runner.failures import timeout_signature
from trainbisect.runner.inputs import file_digest
from trainbisect.search.parallel.hosts import call_of
from trainbisect.store.journal import Journal
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import FailureKind


class Replay:
    """A search is deterministic, so one that is run again asks for the same runs and gets them in the same order."""

    def __init__(self, journal: Journal, timeout: float | None, fresh: bool) -> None:
        self._journal = journal
        self._waiting: dict[tuple[str, str], deque[Measurement]] = defaultdict(deque)
        entries = [] if fresh else journal.read()
        now = {path: file_digest(path) for path in {path for _, each in entries for path in each.inputs}}
        # A run that failed early may not have reached the file that has been edited since; its call's others did.
        edited = (each for _, each in entries if any(now[path] != old for path, old in each.inputs.items()))
        outdated = {call_of(each.sitting) for each in edited}
        # Where nothing ever ran, the fault was most likely the user's, and has been mended.
        working = {call_of(each.sitting) for _, each in entries if each.failure is None}
        usable = working - outdated
        for context, measurement in entries:
            if call_of(measurement.sitting) in usable and _lasts(measurement, timeout):
                self._waiting[measurement.revision, context].append(measurement)

    def recall(self, revision: str, context: str) -> Measurement | None:
        waiting = self._waiting.get((revision, context))
        return waiting.popleft() if waiting else None

    def remember(self, context: str, measurement: Measurement) -> None:
        self._journal.append(context, measurement)


def _lasts(measurement: Measurement, timeout: float | None) -> bool:
    failure = measurement.failure
    if failure is not None and failure.kind is FailureKind.TIMEOUT:
        return failure.signature == timeout_signature(timeout)
    return failure is None or failure.is_evidence
