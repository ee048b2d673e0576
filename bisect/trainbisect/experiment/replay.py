"""Lets an interrupted search carry on: the journal's measurements stand in for new runs.

A search is deterministic given its seed and its readings, so one that is started again asks for the same runs in the
same order. Stored runs are found through the journal's name and each run's context, so a change to either digest needs
a migration.
"""

import os
import secrets
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.redaction import without_credentials
from trainbisect.config.folders import journal_folder
from trainbisect.config.machine import this_machine
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.executors.worker import Worker
from trainbisect.experiment.reusable import Reusable
from trainbisect.experiment.unfinished import UnfinishedSearch
from trainbisect.indexes.settings import PYPI, settings_for
from trainbisect.runner.variables import variables_that_matter
from trainbisect.store import migrations
from trainbisect.store.journal import Journal, JournalRun, SearchState
from trainbisect.values.history import History
from trainbisect.values.launch import Launcher, WarmStart
from trainbisect.values.measurement import SEED, Measurement
from trainbisect.values.options import Options
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Workload

DrawnAgainst = tuple[str, str] | None


def _index_of(options: Options) -> tuple[str, ...]:
    """Two indexes may serve different code under one version. Nothing for PyPI, whose journals keep their names."""
    given = options.environment.index_url
    # An index that only a variable names is a site's mirror. It counts where the revisions themselves come from it.
    url = without_credentials((given if options.history.repo else settings_for(options).default) or PYPI).rstrip("/")
    return () if url == PYPI else (url,)


def _journal_for(history: History, workload: Workload, options: Options, variables: Mapping[str, str]) -> Journal:
    name = digest(history.name, workload.fingerprint, this_machine(), digest(variables), *_index_of(options))
    return Journal(journal_folder(), name)


def context_of(
    choice: EnvironmentChoice, worker: Worker, warm: WarmStart | None, crowded: bool, *further: object
) -> str:
    """Stands for everything about a run but its revision and its workload."""
    start: object = (warm.steps or "timed") if warm and warm.timed else warm is not None
    if warm and warm.launcher is Launcher.PRELOADED:
        start = warm.launcher.value, start
    return digest(choice.environment.key, choice.waived, start, *worker.replay_key(crowded), *further)


class Replay:
    """Hands out each of the journal's measurements that is still valid, once.

    Verdicts rest on randomised runs, so those come only from the search that is being resumed. Others only steer.
    """

    def __init__(self, history: History, workload: Workload, options: Options) -> None:
        self.seed = os.environ.get("TRAINBISECT_SEED") or secrets.token_hex(8)  # of the coin that orders the runs
        self._workload, self._options = workload, options
        self._state: SearchState | None = None
        self._limit = 0
        self._waiting: dict[tuple[str, str, DrawnAgainst], deque[int]] = defaultdict(deque)
        self._subject = (history.name, workload.fingerprint, *_index_of(options))
        self._journal = _journal_for(history, workload, options, variables_that_matter())
        old = _journal_for(history, workload, options, migrations.variables_in_journal_name_1())
        migrations.rename_journal(old.path, self._journal.path)
        self._read()

    def begin(self, ends: Sequence[Revision], limit: int) -> str | None:
        """Resume the search between these ends, or record a new one. Call it before the seed or any run is used.

        Returns what the user must be told, if an interrupted search cannot be resumed.
        """
        options, self._limit = self._options, limit
        verdict = replace(options.verdict, max_measurements=None)
        question = digest([end.id for end in ends], verdict, options.run.timeout, options.run.cold)
        obstacle = None if options.run.fresh else self._resume(question)
        if self._state is None:
            earlier = 0 if options.run.fresh else len(self._runs)
            reusable = digest(self._reusable.among_first(earlier))
            self._state = SearchState(secrets.token_hex(6), question, self.seed, earlier, reusable)
        self._journal.append_state(self._state)
        UnfinishedSearch.here(self._journal.path.stem).save(self._unfinished_file(question))
        return obstacle and f"The interrupted search was not resumed: {obstacle}."

    def finish(self, wanted_more: bool) -> None:
        """A repeat is then a new search, unless this one wanted more measurements and the repeat allows more."""
        assert self._state is not None
        self._journal.append_state(replace(self._state, finished=True, limit=self._limit if wanted_more else None))
        if not wanted_more:
            self._unfinished_file(self._state.question).unlink(missing_ok=True)

    def next_context(self, revision: Revision, contexts: Sequence[str], drawn_against: DrawnAgainst) -> str | None:
        """Of these contexts, the one with the earliest run that could answer the request."""
        waiting = {context: self._waiting.get((revision.id, context, drawn_against)) for context in contexts}
        firsts = [(places[0], context) for context, places in waiting.items() if places]
        return min(firsts)[1] if firsts else None

    def take(self, revision: Revision, context: str, drawn_against: DrawnAgainst) -> Measurement | None:
        places = self._waiting.get((revision.id, context, drawn_against))
        return replace(self._runs[places.popleft()].measurement, drawn_against=drawn_against) if places else None

    def record(self, context: str, measurement: Measurement) -> None:
        self._journal.append(context, measurement, self._state.id if self._state else "")

    def unused_seed(self) -> int:
        """Each run in the journal took one seed, so a resumed search gets the seeds that an unbroken one would."""
        # Workers finish out of order, so an interrupt can leave gaps among the seeds.
        return max([len(self._runs), *(int(run.measurement.facts.get(SEED, -1)) + 1 for run in self._runs)])

    def _unfinished_file(self, question: str) -> Path:
        return journal_folder() / f"{digest(self._subject, question)}.unfinished"

    def _read(self) -> None:
        records = self._journal.records()
        self._runs = [each for each in records if isinstance(each, JournalRun)]
        self._states = [each for each in records if isinstance(each, SearchState)]
        self._reusable = Reusable([] if self._options.run.fresh else self._runs, self._workload)
        self._offer(self._reusable.among_first(len(self._runs)), ())

    def _resume(self, question: str) -> str | None:
        """Take up the interrupted search, if there is one. Returns the reason if it cannot be resumed."""
        obstacle = None
        if unfinished := UnfinishedSearch.load(self._unfinished_file(question)):
            began_in = Journal(journal_folder(), unfinished.journal)
            if changed := unfinished.obstacle():
                obstacle = changed if self._interrupted(began_in.records(), question) else None
            elif migrations.rename_journal(began_in.path, self._journal.path):
                self._read()
        state = self._interrupted(self._states, question)
        if state is None:
            return obstacle
        earlier, own = self._reusable.among_first(state.earlier), self._reusable.of_search(state.id)
        # With other answers it would take another course, which its randomised runs were not made for.
        if own is None or digest(earlier) != state.reusable:
            return obstacle or "a file that it read has changed"
        self.seed, self._state = state.seed, replace(state, finished=False, limit=None)
        self._offer(earlier, own)
        return None

    def _interrupted(self, records: Sequence[JournalRun | SearchState], question: str) -> SearchState | None:
        # In order of their beginning: an older search that ends late must not hide a newer one.
        searches = {each.id: each for each in records if isinstance(each, SearchState) and each.question == question}
        state = next(reversed(searches.values()), None)
        is_over = state and state.finished and (state.limit is None or self._limit <= state.limit)
        return None if is_over else state

    def _offer(self, earlier: Sequence[int], own: Sequence[int]) -> None:
        self._waiting.clear()
        for places, drawn in ((earlier, False), (own, True)):
            for at in places:
                run = self._runs[at].measurement
                self._waiting[run.revision, self._runs[at].context, run.drawn_against if drawn else None].append(at)
