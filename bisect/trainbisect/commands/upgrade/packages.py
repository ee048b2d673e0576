"""`find --good-env --bad-env`: which package of an upgrade moved the metric, and which of its releases?"""

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.blame.doubts import in_doubt
from trainbisect.commands.find_in_range import finish_searches, search_part
from trainbisect.commands.next_search import most_important
from trainbisect.commands.repeat import find_command
from trainbisect.commands.upgrade.imported import packages_imported
from trainbisect.commands.upgrade.mixes import Upgrade, for_mixes
from trainbisect.commands.upgrade.two_environments import two_interpreters
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.experiment.replay import Replay
from trainbisect.metadata.versions import parse_version
from trainbisect.values.budget import Budget
from trainbisect.values.change import same_way
from trainbisect.values.history import History
from trainbisect.values.options import EnvironmentOptions, FindRequest, HistoryOptions, Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Change, SearchRecord, Verdict
from trainbisect.values.revision import Revision

_NOT_THE_PACKAGES = (
    "An environment differs here from a copy that was made of its packages, so no version makes this change. "
    "Look for a file that was edited by hand, a .pth file, or another build of Python."
)


def find_in_upgrade(request: FindRequest, budget: Budget, observer: Observer) -> SearchRecord:
    started, options = time.monotonic(), request.options
    sides = two_interpreters(options, observer)
    search = _Search(request, (str(sides.good), str(sides.bad)), budget, observer)
    record = search.run()
    finish_searches(search.replays, request, budget, record)
    good, bad = sides.titled(record.good, record.bad)
    return replace(
        record,
        verdict=Verdict.INCONCLUSIVE if sides.doubt and record.verdict is Verdict.NO_CHANGE else record.verdict,
        outcomes=tuple(in_doubt(outcome, sides.doubt and f"but {sides.doubt}") for outcome in record.outcomes),
        noun="environment",
        good=good,
        bad=bad,
        seconds=time.monotonic() - started,
        finished=datetime.now(timezone.utc),
        command=find_command(request),
        notes=tuple(dict.fromkeys([*record.notes, *sides.notes])),
    )


class _Unfinished(Exception):
    """A further search ended with no answer. The message says why."""


class _Search:
    def __init__(self, request: FindRequest, pythons: tuple[str, str], budget: Budget, observer: Observer) -> None:
        self._request, self._pythons, self._budget, self._observer = request, pythons, budget, observer
        self.replays: list[Replay] = []
        self._imported = packages_imported(Upgrade(*pythons), request.options, budget, observer)
        self._upgrade = Upgrade(*pythons, self._imported)
        self._parts: list[tuple[SearchRecord, float]] = []  # each further search, with its place among the mixes
        self._next_commands: dict[Revision, str | None] = {}  # by each suspect of a search over releases

    def run(self) -> SearchRecord:
        revisions = self._upgrade.revisions
        differences = self._upgrade.differences
        self._observer.say(differences)
        self._observer.say("searching for the package; its releases come next, in about as many runs again")
        record = self._among_mixes(revisions[0], revisions[-1], self._request.options.verdict.metrics)
        narrowings = (partial(self._narrowed, change) for change in record.changes)
        changes = [each for narrowing in narrowings for each in self._budget.despite_interrupt(narrowing)]
        unsettled = {change.metric for change in changes if change.culprit is None}
        outcomes = [
            replace(outcome, verdict=Verdict.INCONCLUSIVE, reason="no one release of a package can be blamed")
            if outcome.verdict is Verdict.FOUND and outcome.metric.name in unsettled
            else outcome
            for outcome in record.outcomes
        ]
        for part, place in self._parts:
            record = _joined(record, part, place)
        followed = most_important(change for change in changes if set(change.suspects) & self._next_commands.keys())
        return replace(
            record,
            verdict=Verdict.INCONCLUSIVE if unsettled else record.verdict,
            outcomes=tuple(outcomes),
            changes=tuple(changes),
            next_command=self._next_commands[followed.suspects[0]] if followed else None,
            notes=(differences, *record.notes),
        )

    def _narrowed(self, change: Change) -> list[Change]:
        """Go on from a move of packages to the release that made the change. Without one, the move keeps the blame."""
        move = change.culprit
        if move is None:
            return [change]
        if move.id not in self._upgrade.groups:
            return [replace(change, culprit=None, notes=(_NOT_THE_PACKAGES,))]
        base, proof = self._proved_alone(change, move)
        notes, unfinished = [proof], False
        unblamed: list[Change] = []
        for package in self._upgrade.groups[move.id].names:
            try:
                found, note = self._releases(change, move, package, base)
            except _Unfinished as why:
                found, note, unfinished = [], f"The search of the releases of {package} has no answer: {why}.", True
            found = [replace(each, notes=(proof, note, *each.notes)) for each in found]
            if any(each.culprit for each in found):
                return found
            # A release that only brings in another version of a dependency: that one's own releases may come next.
            unblamed = unblamed or found
            notes += [note] if note else []
        return unblamed or [replace(change, culprit=None if unfinished else move, notes=(*notes, *change.notes))]

    def _proved_alone(self, change: Change, move: Revision) -> tuple[Revision, str]:
        """Try the move without the earlier ones. Returns the environment in which it makes the change, and a note."""
        upgrade, group = self._upgrade, self._upgrade.groups[move.id]
        parent, (without, alone) = upgrade.revisions[upgrade.revisions.index(move) - 1], upgrade.alone[move.id]
        why = ", which no run was seen to import" if group.is_idle else ", which only work together"
        moves = listed(map(upgrade.movement, group.names)) + why * (len(group.names) > 1)
        if without != parent and (doubt := self._doubt_alone(change, move, without, alone)):
            others = listed(map(upgrade.movement, sorted({*(upgrade.moved(parent) or ())} - group.after)))
            return parent, f"Moving {moves} makes the change after {others}. Alone, it {doubt}."
        first = f", after {listed(map(upgrade.movement, sorted(group.after)))}, which it needs" if group.after else ""
        return without, f"In the good environment, it is enough to move {moves}{first}."

    def _doubt_alone(self, change: Change, move: Revision, without: Revision, alone: Revision) -> str | None:
        if self._can_search:
            self._observer.say(f"trying {move.label} alone")
            record = self._among_mixes(without, alone, [change.metric])
            self._parts.append((record, self._upgrade.revisions.index(move)))
            if any(each.culprit and same_way(each.values, change.values) for each in record.changes):
                return None
            if record.verdict is not Verdict.INCONCLUSIVE:
                return "does not do so"
        return "was not tried to the end"

    def _releases(self, change: Change, move: Revision, package: str, base: Revision) -> tuple[list[Change], str]:
        sides = (self._upgrade.good, self._upgrade.bad)
        old, new = (parse_version(side[package].version or "") if package in side else None for side in sides)
        if old is None or new is None or old.public == new.public:
            return [], ""
        if old > new:
            command = shlex.join([f"{new.public}..{old.public}", "--package", package])
            return [], f"{package} was downgraded; to search its releases: {command}"
        if not self._can_search:
            raise _Unfinished(self._budget.why_no_more)
        options = self._request.options
        environment = EnvironmentOptions(options.environment.index_url, python=str(self._upgrade.python(base)))
        options = replace(options, history=HistoryOptions(package=package), environment=environment)
        request = replace(self._request, good=old.public, bad=new.public, options=_of_metrics(options, [change.metric]))
        self._observer.say(f"searching the releases of {package}")
        try:
            record = self._search(request)
        except SetupError as error:
            return [], f"The releases of {package} could not be searched: {error.cause}."
        self._parts.append((record, self._upgrade.revisions.index(move)))
        if not any(same_way(each.values, change.values) for each in record.changes):
            if record.verdict is Verdict.INCONCLUSIVE and not record.changes:
                raise _Unfinished(record.outcomes[0].reason)
            return [], f"The releases of {package} were searched too, but they do not show the change."
        found = [
            replace(
                each,
                culprit=each.culprit and _titled(each.culprit),
                likeliest=each.likeliest and _titled(each.likeliest),
                suspects=tuple(map(_titled, each.suspects)),
                share=change.share and each.share and change.share * each.share,
                confidence=min(change.confidence, each.confidence),
            )
            for each in record.changes
        ]
        self._next_commands |= {suspect: record.next_command for each in found for suspect in each.suspects}
        return found, f"The releases of {package} from {old.public} to {new.public} were searched, with the rest held."

    @property
    def _can_search(self) -> bool:
        return self._budget.left >= 2  # every search starts with its two ends

    def _among_mixes(self, good: Revision, bad: Revision, metrics: Sequence[str]) -> SearchRecord:
        options = for_mixes(_of_metrics(self._request.options, metrics))
        upgrade = Upgrade(*self._pythons, self._imported)  # read again, so that a change to an environment is noticed
        request = FindRequest(good.id, bad.id, options, explain=False, repro=self._request.repro)
        return self._search(request, (upgrade, upgrade.pool))

    def _search(self, request: FindRequest, given: tuple[History, EnvironmentPool] | None = None) -> SearchRecord:
        record, replay = search_part(request, self._budget.rest(), self._observer, given)
        self.replays.append(replay)
        return record


def _of_metrics(options: Options, metrics: Sequence[str]) -> Options:
    return replace(options, verdict=replace(options.verdict, metrics=tuple(metrics)))


def _titled(revision: Revision) -> Revision:
    """Show a release with its package's name."""
    return replace(revision, title=revision.subject)


def _joined(whole: SearchRecord, part: SearchRecord, place: float) -> SearchRecord:
    """Add a further search to the record. Its revisions are placed just before the move that they belong to."""
    known = {revision.id for _, revision in whole.measured}
    more = [(place - 1 + (at + 1) / (part.length + 2), _titled(each)) for at, each in part.measured]
    measured = [*whole.measured, *(entry for entry in more if entry[1].id not in known)]
    return replace(
        whole,
        measured=tuple(sorted(measured, key=lambda entry: entry[0])),
        measurements=(*whole.measurements, *part.measurements),
        reused=whole.reused + part.reused,
        environments=tuple({each.key: each for each in (*whole.environments, *part.environments)}.values()),
        notes=(*whole.notes, *part.notes),
        steps=min(filter(None, (whole.steps, part.steps)), default=None),
        hunk_runs=whole.hunk_runs + part.hunk_runs,
        hunk_runs_reused=whole.hunk_runs_reused + part.hunk_runs_reused,
    )
