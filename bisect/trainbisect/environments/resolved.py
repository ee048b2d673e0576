"""Resolves the environments of one search.

A commit gets what it asks for, and whatever it leaves open is held at one version for the whole range. Releases share
one environment if possible, and otherwise as few as it takes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

from packaging.utils import canonicalize_name

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.config.gpus import first_gpu
from trainbisect.environments.download_sizes import missing_files
from trainbisect.environments.installation import EnvironmentChoice, Installation, install, users_own
from trainbisect.environments.locks import Lock, Resolver, Unresolvable
from trainbisect.environments.overlay import lay_moved, lay_over
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.environments.profilers import memray_for
from trainbisect.environments.requirements import Requirements, shared_day
from trainbisect.environments.runtimes import runtime_for
from trainbisect.environments.torch_choice import TorchChoice
from trainbisect.environments.uv import Announce, Uv
from trainbisect.indexes.client import IndexClient
from trainbisect.indexes.settings import IndexSettings
from trainbisect.metadata.requirements import parse_requirement
from trainbisect.values.environment import EnvironmentSpec, Runtime
from trainbisect.values.revision import Project, Revision, Source

T = TypeVar("T")
# Training scripts import these without declaring them.
_IMPLIED = {"transformers": (("torch",), ("datasets",))}
_LOOSENED = "The lock file's versions could not all be installed together with the rest, so some packages have others."


class ResolvedPool(EnvironmentPool):
    def __init__(self, spec: EnvironmentSpec, cache: Path, indexes: IndexSettings, announce: Announce) -> None:
        self._spec = spec
        self._cache = cache
        self._announce = announce
        self._uv = Uv(cache, indexes)
        self._client = IndexClient(indexes, cache)
        resolver = Resolver(self._uv, cache / "locks", spec.preferred_minors)
        self._resolver = TorchChoice(resolver, self._client, first_gpu(), spec.runs_here)
        self._undated: set[str] = set()  # the packages that were taken as they are today
        self._own = users_own(spec.python) if spec.python else None
        self._made: dict[tuple[Requirements, date | None], Installation] = {}
        self._in_use: list[Installation] = []
        self._range_day: date | None = None
        self._commit_ends: Sequence[Requirements] = ()  # what the ends of a range of commits ask for
        self._is_lock_loosened = False

    def plan(self, ends: Sequence[tuple[Revision, Project]]) -> None:
        with suppress(Unresolvable):
            self.keep(self._make(self._begin(ends), self._range_day))

    def joint(self, projects: Sequence[Project]) -> Installation | None:
        with suppress(Unresolvable):
            return None if self._commit_ends else self._make(self.requirements(*projects), self._range_day)
        return None

    def differ_as_asked(self, first: Installation, second: Installation) -> bool:
        return bool(self._commit_ends) and first.day == second.day

    def beside(self, project: Project, other: Installation) -> Installation | None:
        with suppress(SetupError):
            return self._make(self.requirements(project), other.day)
        return None

    def with_packages_of(self, old: Installation, new: Installation, names: Sequence[str]) -> Installation:
        kept = {name: old.environment.packages[name] for name in old.environment.laid_over}
        wanted = kept | {name: new.environment.packages[name] for name in names}
        forced = {name: version for name, version in new.environment.packages.items() if name not in wanted}
        lines, locked = (tuple(f"{name}=={version}" for name, version in each.items()) for each in (wanted, forced))
        needs = Requirements(lines, provided=self._commit_ends[0].provided, locked=locked)
        return lay_over(self._uv, self._cache / "overlays", self._own or old, needs, None, self._announce)

    def candidates(self, revision: Revision, project: Project, thorough: bool) -> Iterator[Installation]:
        """Dependencies that are newer than a revision can break it, so the candidates move back towards its own day.

        Only a `thorough` caller gets that very day, whose environment no other revision would share.
        """
        needs = self.requirements(project)
        offered: set[str] = set()
        for installation in () if revision.is_commit else list(self._in_use):
            if needs.met_by(installation.environment) and (self._own or needs.has_wheels_for(installation.environment)):
                offered.add(installation.environment.key)
                yield installation
        refusals = []
        in_use = [each.day for each in self._in_use if revision.is_commit]
        for day in dict.fromkeys([*in_use, *self._days(revision, thorough), None]):
            if day is None and offered:  # no limit is for pins that are newer than the revision, and undated indexes
                continue
            try:
                installation = self._make(needs, day)
            except Unresolvable as refusal:
                refusals.append(refusal)
                continue
            if installation.environment.key not in offered:
                offered.add(installation.environment.key)
                yield installation
        if not offered:
            raise refusals[-1]

    def keep(self, installation: Installation) -> None:
        if installation not in self._in_use:
            self._in_use.append(installation)

    def requirements(self, *projects: Project) -> Requirements:
        spec = self._spec
        needs = Requirements(spec.requirements, device=spec.device)
        for project in projects:
            if self._own is not None:  # what their script imports is there already
                needs = needs.including(project).including(_installed_extras(project, self._own))
                continue
            extras, implied = _IMPLIED.get(project.name or "", ((), ()))
            needs = needs.including(project, () if spec.extras is None else (*extras, *spec.extras))
            needs = needs.including(Project(None, requirements=implied))
        return needs

    def runtime(self, choice: EnvironmentChoice, revision: Revision, source: Source) -> Runtime:
        return runtime_for(self._uv, choice, revision, source, self._announce)

    def memory_profiler(self, choice: EnvironmentChoice) -> Path:
        return memray_for(choice.installation, self._uv)

    def downloads(self, revisions: Sequence[tuple[Revision, Project]]) -> dict[str, int | None]:
        if self._own is not None:
            return {}
        ends = (revisions[0], revisions[-1])
        first = self._begin(ends)
        locks = list(filter(None, [self._lock_if_any(first, self._range_day, None)]))
        questions = (
            (self.requirements(each[1]), day)
            for each in (*ends, *revisions)
            for day in self._days(each[0], each in ends)
        )
        for needs, day in dict.fromkeys(questions):
            locks += filter(None, [self._lock_if_any(needs, day, self._near(locks[:1], needs))])
        return missing_files(locks, self._cache / "environments", self._client)

    @property
    def notes(self) -> Sequence[str]:
        return [*([_undated_note(self._undated)] if self._undated else []), *[_LOOSENED] * self._is_lock_loosened]

    def _begin(self, ends: Sequence[tuple[Revision, Project]]) -> Requirements:
        """Returns what the first environment must provide. All others stay near that one."""
        self._range_day = shared_day(max(self._day(revision) for revision, _ in ends))
        self._commit_ends = [self.requirements(project) for revision, project in ends if revision.is_commit]
        return self._commit_ends[0] if self._commit_ends else self.requirements(*(project for _, project in ends))

    def _near(self, first: Iterable[Lock | None], needs: Requirements) -> Lock | None:
        moved = needs.moved_since(self._commit_ends[0]) if self._commit_ends else set()
        return next((lock.without(moved) for lock in first if lock), None)

    def _day(self, revision: Revision) -> date:
        # A day later, since a release and the dependency that it needs are often uploaded within hours.
        return max(self._spec.not_before, revision.date.date() + timedelta(days=1))

    def _days(self, revision: Revision, thorough: bool) -> list[date]:
        own = self._day(revision)
        shared = [self._range_day or shared_day(own), shared_day(own)]
        return list(dict.fromkeys([*shared, own] if thorough else shared))

    def _make(self, needs: Requirements, day: date | None) -> Installation:
        if (needs, day) not in self._made:
            if self._own is None and all(day != earlier for _, earlier in self._made):
                self._announce(f"resolving the dependencies of {day or 'today'}")
            made = self._despite_missing_dates(partial(self._install_despite_the_lock, day=day), needs, day)
            self._made[needs, day] = replace(made, day=day)
        return self._made[needs, day]

    def _install_despite_the_lock(self, needs: Requirements, day: date | None) -> Installation:
        """What the user or a benchmark adds may not go with the lock file. The pins that the range moves must hold."""
        try:
            return self._install(needs, day)
        except Unresolvable:
            moved = needs.about({name for end in self._commit_ends for name in needs.moved_since(end)}).locked
            if moved == needs.locked:
                raise
        installation = self._install(replace(needs, locked=moved), day)
        self._is_lock_loosened = True
        return installation

    def _install(self, needs: Requirements, day: date | None) -> Installation:
        asked = map(str, needs.refused_in(self._own.environment)) if self._own else needs.requirements
        if needs.indexes:
            self._uv.indexes.keeping(needs.indexes).refuse_explicit(asked)
        if self._own is not None:
            folder = self._cache / "overlays"
            return lay_moved(self._uv, folder, self._own, needs, self._commit_ends, day, self._announce)
        lock = self._resolver.lock(needs, day, self._near((each.lock for each in self._in_use), needs))
        return install(self._uv, self._cache / "environments", lock, self._announce)

    def _lock_if_any(self, needs: Requirements, day: date | None, near: Lock | None) -> Lock | None:
        with suppress(Unresolvable):
            return self._despite_missing_dates(partial(self._resolver.lock, day=day, near=near), needs, day)
        return None

    def _despite_missing_dates(self, resolve: Callable[[Requirements], T], needs: Requirements, day: date | None) -> T:
        """uv takes a file with no upload time to be too new for any day."""
        try:
            return resolve(needs)
        except Unresolvable:
            if day is None or not (undated := self._without_upload_times(needs)):
                raise
        if not self._undated:
            self._announce(_undated_note(undated))
        self._undated.update(undated)
        return resolve(replace(needs, undated=undated))

    def _without_upload_times(self, needs: Requirements) -> tuple[str, ...]:
        if self._uv.indexes.key is None:  # PyPI alone
            return ()
        lines = needs.refused_in(self._own.environment) if self._own else map(parse_requirement, needs.requirements)
        names = sorted({canonicalize_name(each.name) for each in lines if not each.url} - {*needs.provided})
        listings = ((name, self._client.files(name)) for name in names)
        return tuple(name for name, files in listings if files and not any(file.upload_time for file in files))


def _undated_note(names: Iterable[str]) -> str:
    return (
        f"The index gives no upload times for {listed(sorted(names), most=5)}, so the dependencies are today's, and "
        "not those of each revision's time. To choose others, pin them with --with or in a file that UV_CONSTRAINT "
        "names, or give --python."
    )


def _installed_extras(project: Project, own: Installation) -> Project:
    """The revision's limits on the optional dependencies that the user has, other than their framework."""
    extras, _ = _IMPLIED.get(project.name or "", ((), ()))
    refused = Requirements().including(Project(project.name, extras=project.extras), extras).refused_in(own.environment)
    theirs = own.environment.packages
    return Project(None, requirements=tuple(str(r) for r in refused if r.name in theirs and r.name != "torch"))
