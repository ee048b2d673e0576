"""Lets an interrupted search carry on: the journal's measurements stand in for new runs.

A search is deterministic given its readings, so one that is started again asks for the same runs in the same order.
Old journals are found through the two digests here, which therefore must never change.
"""

import secrets
from collections import defaultdict, deque

from trainbisect.base.digest import digest
from trainbisect.config.folders import journal_folder
from trainbisect.config.machine import this_machine
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.executors.worker import Worker
from trainbisect.runner.failures import timeout_signature
from trainbisect.runner.inputs import file_digest
from trainbisect.runner.variables import variables_fingerprint
from trainbisect.store.journal import Journal
from trainbisect.values.history import History
from trainbisect.values.measurement import SEED, Measurement
from trainbisect.values.metric import FailureKind
from trainbisect.values.options import RunOptions
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Workload


def journal_for(history: History, workload: Workload) -> Journal:
    key = digest(history.name, workload.fingerprint, this_machine(), variables_fingerprint())
    return Journal(journal_folder(), key)


def context_of(choice: EnvironmentChoice, worker: Worker, warm: bool, crowded: bool) -> str:
    """Stands for everything about a run but its revision and its workload."""
    return digest(choice.environment.key, choice.waived, warm, *worker.replay_key(crowded))


class Replay:
    """Hands out each of the journal's measurements that is still valid, once."""

    def __init__(self, journal: Journal, options: RunOptions) -> None:
        self.journal = journal
        self.seed = secrets.token_hex(8)  # of the coin that orders the runs
        self._waiting: dict[tuple[str, str], deque[Measurement]] = defaultdict(deque)
        entries = [] if options.fresh else journal.read()
        now = {path: file_digest(path) for path in {path for _, each in entries for path in each.inputs}}
        # An edited input voids its whole call: a run that failed early may not have got as far as reading that file.
        edited = (each for _, each in entries if any(now[path] != old for path, old in each.inputs.items()))
        outdated = {each.timing_group.call for each in edited}
        # A call in which every run failed most likely had a fault in the command, which the user has since mended.
        usable = {each.timing_group.call for _, each in entries if each.failure is None} - outdated
        for context, measurement in entries:
            if measurement.timing_group.call in usable and _would_repeat(measurement, options.timeout):
                self._waiting[measurement.revision, context].append(measurement)

    def has(self, revision: Revision, context: str) -> bool:
        return bool(self._waiting.get((revision.id, context)))

    def take(self, revision: Revision, context: str) -> Measurement:
        return self._waiting[revision.id, context].popleft()

    def unused_seed(self) -> int:
        """Each run in the journal took one seed, so a resumed search gets the seeds that an unbroken one would."""
        runs = [run for _, run in self.journal.read()]
        # Workers finish out of order, so an interrupt can leave gaps among the seeds.
        return max([len(runs), *(int(run.facts.get(SEED, -1)) + 1 for run in runs)])


def _would_repeat(measurement: Measurement, timeout: float | None) -> bool:
    failure = measurement.failure
    if failure is not None and failure.kind is FailureKind.TIMEOUT:
        return failure.signature == timeout_signature(timeout)
    return failure is None or failure.is_evidence
