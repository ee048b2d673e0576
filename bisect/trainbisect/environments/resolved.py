"""Resolves the environments of one search: one for the whole range if possible, and otherwise as few as it takes."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

from trainbisect.environments.installation import EnvironmentChoice, Installation, install, users_own
from trainbisect.environments.locks import Resolver, Unresolvable
from trainbisect.environments.overlay import lay_over
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.environments.profilers import memray_for
from trainbisect.environments.requirements import Requirements, shared_day
from trainbisect.environments.runtimes import runtime_for
from trainbisect.environments.uv import Announce, Uv
from trainbisect.values.environment import EnvironmentSpec, Runtime
from trainbisect.values.revision import Project, Revision, Source

# Training scripts import these without declaring them.
_IMPLIED = {"transformers": (("torch",), ("datasets",))}


class ResolvedPool(EnvironmentPool):
    def __init__(self, spec: EnvironmentSpec, cache: Path, index_url: str | None, announce: Announce) -> None:
        self._spec = spec
        self._cache = cache
        self._announce = announce
        self._uv = Uv(cache, index_url)
        self._resolver = Resolver(self._uv, cache / "locks", spec.preferred_minors)
        self._own = users_own(spec.python) if spec.python else None
        self._made: dict[tuple[Requirements, date | None], Installation] = {}
        self._in_use: list[Installation] = []
        self._range_day: date | None = None

    def plan(self, ends: Sequence[tuple[Revision, Project]]) -> None:
        self._range_day = shared_day(max(self._day(revision) for revision, _ in ends))
        if joint := self.joint([project for _, project in ends]):
            self.keep(joint)

    def joint(self, projects: Sequence[Project]) -> Installation | None:
        try:
            return self._make(self.requirements(*projects), self._range_day)
        except Unresolvable:
            return None

    def candidates(self, revision: Revision, project: Project, thorough: bool) -> Iterator[Installation]:
        """Dependencies that are newer than a revision can break it, so the candidates move back towards its own day.

        Only a `thorough` caller gets that very day, whose environment no other revision would share.
        """
        needs = self.requirements(project)
        offered: set[str] = set()
        for installation in list(self._in_use):
            if needs.met_by(installation.environment):
                offered.add(installation.environment.key)
                yield installation
        own_day = self._day(revision)
        refusals = []
        days = [self._range_day or shared_day(own_day), shared_day(own_day), *([own_day] if thorough else []), None]
        for day in dict.fromkeys(days):
            if day is None and offered:  # no limit is for pins that are newer than the revision, and undated indexes
                return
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

    def _day(self, revision: Revision) -> date:
        # A day later, since a release and the dependency that it needs are often uploaded within hours.
        return max(self._spec.not_before, revision.date.date() + timedelta(days=1))

    def _make(self, needs: Requirements, day: date | None) -> Installation:
        if (needs, day) not in self._made:
            if self._own is not None:
                made = lay_over(self._uv, self._cache / "overlays", self._own, needs, day, self._announce)
            else:
                self._announce(f"resolving the dependencies of {day or 'today'}")
                lock = self._resolver.lock(needs, day, self._in_use[0].lock if self._in_use else None)
                made = install(self._uv, self._cache / "environments", lock, self._announce)
            self._made[needs, day] = made
        return self._made[needs, day]


def _installed_extras(project: Project, own: Installation) -> Project:
    """The revision's limits on the optional dependencies that the user has, other than their framework."""
    extras, _ = _IMPLIED.get(project.name or "", ((), ()))
    refused = Requirements().including(Project(project.name, extras=project.extras), extras).refused_in(own.environment)
    theirs = own.environment.packages
    return Project(None, requirements=tuple(str(r) for r in refused if r.name in theirs and r.name != "torch"))
