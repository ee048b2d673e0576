"""`find --good-env --bad-env`: which package of an upgrade moved the metric, and which of its releases?"""

import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from trainbisect.driver.assembly import workload_for
from trainbisect.driver.find import Question, find
from trainbisect.driver.observer import Observer
from trainbisect.driver.target import Target
from trainbisect.driver.upgrade.mixed_runs import Upgrade
from trainbisect.driver.upgrade.two_environments import listed, two_interpreters
from trainbisect.errors import SetupError
from trainbisect.history.versions import parse_version
from trainbisect.values.metric import Failure
from trainbisect.values.revision import Revision
from trainbisect.values.verdict import Change, SearchRecord, Verdict


@dataclass(frozen=True)
class _Titled(Revision):
    """Among many packages, a version alone names nothing."""

    @property
    def label(self) -> str:
        return self.subject


def find_package(question: Question, observer: Observer, fresh: bool = False) -> SearchRecord:
    """The question's target names the two environments, and its own ends are not used."""
    started = time.monotonic()
    _check(question.target)
    workload_for(question.target, question.metrics)
    good, bad, notes = two_interpreters(question.target, observer)
    # A warm process, or a worker, would keep the packages of the mix that it started in.
    mixed = replace(question.target, good_env=str(good), bad_env=str(bad), cold=True, jobs=None)
    search = _Search(question, mixed, observer, fresh)
    record = search.run()
    names = [os.path.basename(str(path)) for path in (question.target.good_env, question.target.bad_env)]
    titles = names if all(names) and names[0] != names[1] else ["good", "bad"]
    words = shlex.split(question.command)
    return replace(
        record,
        noun="package move",
        good=_titled(record.good, titles[0]),
        bad=_titled(record.bad, titles[1]),
        seconds=time.monotonic() - started,
        finished=datetime.now(timezone.utc),
        command=shlex.join([*words[:2], *words[3:]]),
        notes=tuple(dict.fromkeys([*record.notes, *notes])),
    )


class _Search:
    def __init__(self, question: Question, mixed: Target, observer: Observer, fresh: bool) -> None:
        self._question, self._mixed, self._observer, self._fresh = question, mixed, observer, fresh
        self._upgrade = Upgrade(str(mixed.good_env), str(mixed.bad_env))
        self._parts: list[tuple[SearchRecord, float]] = []  # each further search, with its place in the line
        self._used = 0
        self._next_command: str | None = None

    def run(self) -> SearchRecord:
        line, changed = self._upgrade.line, self._upgrade.mixer.changed
        differences = f"The environments differ in: {listed(map(self._upgrade.movement, changed))}."
        self._observer.say(differences)
        record = self._among_mixes(line[0], line[-1], self._question.metrics)
        changes = [each for change in record.changes for each in self._narrowed(change)]
        unsettled = {change.metric for change in changes if change.culprit is None}
        outcomes = [
            replace(outcome, verdict=Verdict.INCONCLUSIVE, reason="the package is known, but no one release of it")
            if outcome.verdict is Verdict.FOUND and outcome.metric.name in unsettled
            else outcome
            for outcome in record.outcomes
        ]
        for part, place in self._parts:
            record = _joined(record, part, place)
        return replace(
            record,
            verdict=Verdict.INCONCLUSIVE if unsettled else record.verdict,
            outcomes=tuple(outcomes),
            changes=tuple(changes),
            next_command=self._next_command,
            notes=(differences, *record.notes),
        )

    def _narrowed(self, change: Change) -> list[Change]:
        if change.culprit is None:
            return [change]
        base, proof = self._proved_alone(change, change.culprit)
        notes = [proof]
        for package in self._upgrade.group(change.culprit).names:
            found, note = self._releases(change, change.culprit, package, base)
            if found:
                return [replace(each, notes=(proof, note, *each.notes)) for each in found]
            notes += [note] if note else []
        return [replace(change, notes=(*notes, *change.notes))]

    def _proved_alone(self, change: Change, culprit: Revision) -> tuple[Revision, str]:
        """The environment in which the culprit's move makes the change, and what that proves."""
        upgrade, group = self._upgrade, self._upgrade.group(culprit)
        place = upgrade.line.index(culprit)
        parent, (without, alone) = upgrade.line[place - 1], upgrade.alone(culprit)
        moves = listed(map(upgrade.movement, group.names)) + (", which only work together" * (len(group.names) > 1))
        if without != parent:
            self._observer.say(f"trying {culprit.label} alone")
            record = self._among_mixes(without, alone, [change.metric])
            self._parts.append((record, place))
            if not any(each.culprit and _alike(each, change) for each in record.changes):
                doubt = "was not tried to the end" if record.verdict is Verdict.INCONCLUSIVE else "does not do so"
                others = listed(map(upgrade.movement, sorted(upgrade.moved(parent) - group.after)))
                return parent, f"Moving {moves} makes the change after {others}. Alone, it {doubt}."
        first = f", after {listed(map(upgrade.movement, sorted(group.after)))}, which it needs" if group.after else ""
        return without, f"In the good environment, it is enough to move {moves}{first}."

    def _releases(self, change: Change, culprit: Revision, package: str, base: Revision) -> tuple[list[Change], str]:
        sides = (self._upgrade.good, self._upgrade.bad)
        old, new = (parse_version(side[package].version or "") if package in side else None for side in sides)
        if old is None or new is None or old.public == new.public:
            return [], ""
        if old > new:
            return (
                [],
                f"{package} was downgraded; to search its releases: {new.public}..{old.public} --package {package}",
            )
        python = str(self._upgrade.python(base))
        target = replace(self._question.target, good_env=None, bad_env=None, package=package, python=python)
        question = replace(self._question, good=old.public, bad=new.public, metrics=(change.metric,))
        self._observer.say(f"searching the releases of {package}")
        try:
            record = self._find(replace(question, target=replace(target, requirements=())))
        except SetupError as error:
            return [], f"The releases of {package} could not be searched: {error.cause}."
        self._parts.append((record, self._upgrade.line.index(culprit)))
        if not any(_alike(each, change) for each in record.changes):
            reason = next(filter(None, (outcome.reason for outcome in record.outcomes)), "they do not show the change")
            return [], f"The releases of {package} were searched too, but {reason}."
        self._next_command = self._next_command or record.next_command
        found = [
            replace(
                each,
                culprit=each.culprit and _titled(each.culprit),
                suspects=tuple(map(_titled, each.suspects)),
                share=change.share and each.share and change.share * each.share,
                confidence=min(change.confidence, each.confidence),
            )
            for each in record.changes
        ]
        return found, f"The releases of {package} from {old.public} to {new.public} were searched, with the rest held."

    def _among_mixes(self, good: Revision, bad: Revision, metrics: Sequence[str]) -> SearchRecord:
        question = replace(self._question, good=good.id, bad=bad.id, target=self._mixed, metrics=tuple(metrics))
        return self._find(replace(question, hunks=False, explain=False))

    def _find(self, question: Question) -> SearchRecord:
        left = max(0, question.settings.max_measurements - self._used)
        settings = replace(question.settings, max_measurements=left)
        record = find(replace(question, settings=settings), self._observer, self._fresh)
        self._used += len(record.measurements)
        return record


def _check(target: Target) -> None:
    if target.good_env is None or target.bad_env is None:
        raise SetupError("--good-env and --bad-env go together", next_step="--good-env old.txt --bad-env new.txt")
    for flag in ("repo", "package", "python", "bench", "ray"):
        if getattr(target, flag) is not None:
            raise SetupError(
                f"--{flag} cannot be used with --good-env and --bad-env",
                next_step="--good-env old.txt --bad-env new.txt -- python train.py",
            )
    if any("{source}" in word for word in target.command):
        raise SetupError("{source} is a revision's tree, and an environment has none", next_step="copy the script")


def _alike(one: Change, other: Change) -> bool:
    """A move that only breaks the run, or moves the metric the other way, is another change."""

    def course(change: Change) -> tuple[object, ...]:
        if isinstance(change.before, Failure) or isinstance(change.after, Failure):
            return tuple(isinstance(each, Failure) and each.signature for each in (change.before, change.after))
        return change.kind, change.after > change.before

    return course(one) == course(other)


def _titled(revision: Revision, title: str | None = None) -> Revision:
    return _Titled(**vars(replace(revision, subject=title or revision.subject)))


def _joined(whole: SearchRecord, part: SearchRecord, place: float) -> SearchRecord:
    """Like a merged branch, the revisions of a further search lie just before the move that they belong to."""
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
        hunk_runs=whole.hunk_runs + part.hunk_runs,
        hunk_runs_reused=whole.hunk_runs_reused + part.hunk_runs_reused,
    )
